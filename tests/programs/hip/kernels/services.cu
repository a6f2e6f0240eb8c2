// The same kernels as on CUDA.
#include "cuda/kernels/services.cu"

// The function that caller.cu needs.
#include "kernels/kernel.h"

extern "C" __device__ long stepped(long index) {
    return __spirv_SpecConstant(9, (short)-1) * index;
}

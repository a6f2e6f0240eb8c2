// A kernel for grids whose last block is partly filled. There blockDim.x is less than 64.
#include "kernels/kernel.h"

KERNEL number_in_64s(long *data, long first, unsigned count) {
    unsigned i = blockIdx.x * 64 + threadIdx.x;
    if (i < count) data[i] = first + i;
}

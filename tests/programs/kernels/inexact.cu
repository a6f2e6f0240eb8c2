// Kernels whose output is not the same, bit for bit, in every shape or every run.
#include "kernel.h"

// One block. Each thread adds up its share, and the first adds up the shares, so the rounding
// depends on the block's size. The sum goes to `total` and to the global `last_total`.
__device__ float last_total;

KERNEL sum(float *total, float *shares, const float *terms, unsigned count) {
    float share = 0;
    FOR_EACH(i, count) share += terms[i];
    shares[threadIdx.x] = share;
    __syncthreads();
    if (threadIdx.x > 0) return;
    _Pragma("unroll 1") for (unsigned i = 1; i < blockDim.x; i++) share += shares[i];
    *total = last_total = share;
}

// One thread. It draws noise from the address of a variable, which differs from run to run.
KERNEL draw(unsigned *noise) {
    unsigned long address = (unsigned long)&last_total;
    *noise = (unsigned)(address ^ address >> 32) * 2654435761u;
}

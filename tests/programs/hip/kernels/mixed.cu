// An image with public and `static` variables.
#include "kernels/kernel.h"

__device__ long bias = -1;
__constant__ long slope = -1;
static __device__ long remembered = -1;

// One thread.
KERNEL remember(long value) { remembered = value; }

KERNEL combine(long *data, long extra, unsigned count) {
    FOR_EACH(i, count) data[i] = bias + remembered + extra + slope * i;
}

KERNEL count_up() { atomicAdd((unsigned long long *)&remembered, 1); }

// Kernels that use module variables.
#include "kernel.h"

__constant__ long coefficients[2] = {-1, -1};
__device__ long bias = -1;
__device__ unsigned long long threads_seen;

KERNEL evaluate(long *data, long extra, unsigned count) {
    FOR_EACH(i, count) data[i] = coefficients[0] + coefficients[1] * i + bias + extra;
}

KERNEL count_threads() { atomicAdd(&threads_seen, 1); }

__device__ long table[4] = {100, 200, 300, 400};
// The loader sets the first two; the program sets the last two.
__device__ long *kept = &table[1];
__device__ long *redirected = &table[0];
__device__ long *chosen;
__device__ long *target;

KERNEL follow_globals(unsigned count) {
    FOR_EACH(i, count) target[i] += *kept + *redirected + *chosen;
}

// One thread.
KERNEL advance() { kept += 1; }

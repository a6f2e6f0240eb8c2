// A kernel that needs all that a capture holds: pointers in memory, globals that the program, the
// loader and the kernel write, and shared memory. blend.cu and its two rebuilds vary it.
#pragma once

#include "kernel.h"

struct Job {
    long *out;
    const long *in;
};

__device__ long gain = 1;
__device__ long steps[2] = {10, SECOND_STEP};
__device__ long *step = &steps[1];

#define BLEND_PARAMETERS const Job *job, long amount, float scale, unsigned count AND_SHARED

#define BLEND(error)                                                                               \
    DECLARE_SHARED;                                                                                \
    shared[threadIdx.x] = amount + (int)(4 * scale);                                               \
    __syncthreads();                                                                               \
    long base = *step + shared[blockDim.x - 1 - threadIdx.x];                                      \
    FOR_EACH(i, count) job->out[i] = base + gain * job->in[i] + (error)

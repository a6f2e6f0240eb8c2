// What the kernels share. They are written in the language common to CUDA and HIP.
#pragma once

#ifdef __HIP__
#include <hip/hip_runtime.h>
#endif

#define KERNEL extern "C" __global__ void

#define THREAD_INDEX (blockIdx.x * blockDim.x + threadIdx.x)

// A loop that covers 0..count on any grid.
#define FOR_EACH(i, count)                                                                         \
    _Pragma("unroll 1") for (unsigned i = THREAD_INDEX; i < (count); i += gridDim.x * blockDim.x)

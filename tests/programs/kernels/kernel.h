// What the kernels share. They are written in the language common to CUDA and HIP, which
// clang also compiles to SPIR-V.
#pragma once

// A kernel that uses dynamic shared memory ends its parameters with AND_SHARED, and starts its body
// with DECLARE_SHARED. The memory is then the array `shared`.
#ifdef __SPIRV__
#include "level-zero/language.h"
#else
#ifdef __HIP__
#include <hip/hip_runtime.h>
#endif
#define AND_SHARED
#define DECLARE_SHARED extern __shared__ long shared[]
#endif

#define KERNEL extern "C" __global__ void

#define THREAD_INDEX (blockIdx.x * blockDim.x + threadIdx.x)

// A loop that covers 0..count on any grid.
#define FOR_EACH(i, count)                                                                         \
    _Pragma("unroll 1") for (unsigned i = THREAD_INDEX; i < (count); i += gridDim.x * blockDim.x)

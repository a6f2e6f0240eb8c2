// The kernels of in_cuda_core.py.

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_pipeline_primitives.h>

template <typename T> __global__ void axpy(float a, const T *x, T *y) {
    unsigned at = blockIdx.x * blockDim.x + threadIdx.x;
    y[at] += T(a) * x[at];
}

// Adds up squares of small integers, which bfloat16 holds exactly. A thread squares what another
// has copied.
extern "C" __global__ void squares(float *total, const float *values) {
    extern __shared__ float tile[];
    __pipeline_memcpy_async(&tile[threadIdx.x], &values[blockIdx.x * blockDim.x + threadIdx.x], 4);
    __pipeline_commit();
    __pipeline_wait_prior(0);
    __syncthreads();
    __nv_bfloat16 value = tile[blockDim.x - 1 - threadIdx.x];
    int sum = __reduce_add_sync(~0u, __bfloat162int_rn(value * value));
    if (threadIdx.x % warpSize == 0) atomicAdd(total, float(sum));
}

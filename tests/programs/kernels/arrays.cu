// Kernels over plain arrays.
#include "kernel.h"

KERNEL number(long *data, long first, unsigned count) {
    FOR_EACH(i, count) data[i] = first + i;
}

KERNEL number_unstrided(long *data, long first, unsigned count) {
    if (THREAD_INDEX < count) data[THREAD_INDEX] = first + THREAD_INDEX;
}

KERNEL add(long *data, long amount, unsigned count) {
    FOR_EACH(i, count) data[i] += amount;
}

// As `add`, through one element of shared memory for each thread.
KERNEL add_staged(long *data, long amount, unsigned count AND_SHARED) {
    DECLARE_SHARED;
    shared[threadIdx.x] = amount;
    __syncthreads();
    FOR_EACH(i, count) data[i] += shared[blockDim.x - 1 - threadIdx.x];
}

KERNEL copy(long *to, const long *from, unsigned count) {
    FOR_EACH(i, count) to[i] = from[i];
}

namespace demo {
template <typename T> __global__ void scale(T *data, T factor, unsigned count) {
    FOR_EACH(i, count) data[i] *= factor;
}
template __global__ void scale<long>(long *, long, unsigned);
} // namespace demo

KERNEL idle() {}

// Stores a pointer without following it.
KERNEL keep_pointer(const void **slot, const void *pointer) { *slot = pointer; }

// One block. The array passes through the far end of `shared_count` elements of shared memory.
KERNEL reverse(long *data, long shared_count, unsigned count AND_SHARED) {
    DECLARE_SHARED;
    auto staged = shared + shared_count - count;
    FOR_EACH(i, count) staged[i] = data[i];
    __syncthreads();
    FOR_EACH(i, count) data[i] = staged[count - 1 - i];
}

// Each block of a 3D grid reverses its own run of elements in shared memory.
KERNEL reverse_tiles(long *data AND_SHARED) {
    DECLARE_SHARED;
    unsigned threads = blockDim.x * blockDim.y * blockDim.z;
    unsigned thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    long *tile = data + ((blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x) * threads;
    shared[thread] = tile[thread];
    __syncthreads();
    tile[thread] = shared[threads - 1 - thread];
}

KERNEL report_shape(long *shape) {
    shape[0] = gridDim.x, shape[1] = gridDim.y, shape[2] = gridDim.z;
    shape[3] = blockDim.x, shape[4] = blockDim.y, shape[5] = blockDim.z;
}

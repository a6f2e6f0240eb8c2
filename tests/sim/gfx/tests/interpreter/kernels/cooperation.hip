// Kernels whose work-items share memory, exchange values, call functions or wait.
#include <hip/hip_runtime.h>

using u64 = unsigned long long;

#define KERNEL extern "C" __global__ void
#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)

KERNEL coordinates(u64 *cells) {
    unsigned y = blockIdx.y * 3 + threadIdx.y, z = blockIdx.z * 5 + threadIdx.z;
    unsigned x = blockIdx.x * 8 + threadIdx.x;
    cells[(z * 7 + y) * 20 + x] += x | y << 8 | z << 16 | 1 << 24;
}

KERNEL reduce(u64 *data) {
    __shared__ u64 sums[256];
    sums[threadIdx.x] = data[INDEX];
    for (unsigned half = 128; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
    }
    __syncthreads();
    data[INDEX] = sums[0];
}

KERNEL exchange(u64 *data) {
    int mine = data[INDEX];
    data[INDEX] = __shfl_xor(mine, 5) + __shfl(mine, 9) + __shfl_down(mine, 1) +
                  __ballot(mine % 3 == 0);
}

__device__ void tally(u64 *cells, unsigned i) {
    atomicAdd(cells, u64(i) << 30);
    atomicMax(reinterpret_cast<int *>(cells + 1), int(i) - 100);
    atomicXor(cells + 2, u64(i) * i << 20);
    atomicInc(reinterpret_cast<unsigned *>(cells + 3), 6);
    atomicAdd(reinterpret_cast<float *>(cells + 4), 0.5f);
    atomicAdd(reinterpret_cast<double *>(cells + 5), 0.25);
    atomicCAS(cells + 6, 0, 77);
}

// Seven cells each through global, LDS and flat instructions.
KERNEL atomics(u64 *cells) {
    __shared__ u64 near[14];
    if (threadIdx.x < 14) near[threadIdx.x] = 0;
    __syncthreads();
    u64 *volatile anywhere = near + 7;
    tally(cells, threadIdx.x);
    tally(near, threadIdx.x);
    tally(anywhere, threadIdx.x);
    __syncthreads();
    if (threadIdx.x < 14) cells[7 + threadIdx.x] = near[threadIdx.x];
}

__device__ __noinline__ u64 fibonacci(u64 n) {
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

__device__ __noinline__ void fill(short *values, u64 step) {
    for (int i = 0; i < 40; i++) values[i] = -i * step;
}

__device__ __noinline__ u64 from_stack(u64 n) {
    short values[40];
    fill(values, n);
    return values[3 * n];
}

__device__ u64 (*functions[2])(u64) = {fibonacci, from_stack};

KERNEL call(u64 *data) { data[INDEX] = functions[INDEX % 2](data[INDEX]); }

// Each wave waits for the one after it, and the last for the host.
KERNEL relay(volatile u64 *flags) {
    unsigned wave = INDEX / 64;
    while (!flags[wave + 1]) {}
    flags[wave] = flags[wave + 1] + 1;
}

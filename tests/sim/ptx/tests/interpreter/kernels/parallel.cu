// Kernels whose threads work together, and kernels that call on the driver.
#include <cooperative_groups.h>

#include <cassert>
#include <cstdio>

namespace cg = cooperative_groups;
using Word = unsigned long long;

// Reverses each block's numbers through static shared memory, then scans them in dynamic.
extern "C" __global__ void scan(Word *out) {
    __shared__ Word reversed[64];
    extern __shared__ Word sums[];
    unsigned size = cg::this_thread_block().size(), rank = cg::this_thread_block().thread_rank();
    unsigned first = cg::this_grid().block_rank() * size;
    reversed[size - 1 - rank] = first + rank;
    __syncthreads();
    sums[rank] = reversed[rank];
    for (unsigned step = 1; step < size; step *= 2) {
        __syncthreads();
        Word before = rank >= step ? sums[rank - step] : 0;
        __syncthreads();
        sums[rank] += before;
    }
    out[first + rank] = sums[rank];
}

extern "C" __global__ void warps(Word *out) {
    int id = threadIdx.x;
    out += 15 * id;
    *out++ = __shfl_sync(~0u, id, 3, 8);
    *out++ = __shfl_up_sync(~0u, id, 2, 16);
    *out++ = __shfl_down_sync(~0u, id, 5, 8);
    *out++ = __shfl_xor_sync(~0u, Word(id) << 32, 1);
    unsigned thirds = __ballot_sync(~0u, id % 3 == 0);
    *out++ = thirds;
    *out++ = __all_sync(~0u, id < 40) + 2 * __any_sync(~0u, id == 40) + 4 * __uni_sync(~0u, id > 40);
    *out++ = __match_any_sync(~0u, id / 4);
    int same;
    Word matching = __match_all_sync(~0u, id / 40, &same);
    *out++ = matching + same;
    if (id % 3 == 0) {
        *out++ = __activemask();
        *out++ = __reduce_add_sync(thirds, id);
    } else {
        *out++ = -__reduce_min_sync(~thirds, 10 - id);
        *out++ = __reduce_or_sync(~thirds, 1u << id % 32);
    }
    for (int i = 0; i < id % 5; i++) __nanosleep(1);
    *out++ = __activemask();
    *out++ = __syncthreads_count(id % 3 == 0);
    *out++ = __syncthreads_and(id < 63) + 2 * __syncthreads_or(id == 63);
    *out++ = cg::tiled_partition<4>(cg::this_thread_block()).shfl(id, 1);
    *out++ = cg::tiled_partition<64>(cg::this_thread_block()).shfl(id, 50);
}

extern "C" __global__ void atomics(Word *out) {
    __shared__ unsigned lock, count;
    if (threadIdx.x == 0) lock = count = 0;
    __syncthreads();
    while (atomicCAS(&lock, 0, 1)) {}
    unsigned seen = *(volatile unsigned *)&count;
    __nanosleep(1);
    *(volatile unsigned *)&count = seen + 1;
    __threadfence_block();
    atomicExch(&lock, 0);
    __syncthreads();
    atomicAdd(out, count);
    atomicMax(out + 1, blockIdx.x * threadIdx.x);
    atomicAdd((double *)out + 2, 0.25);
    atomicOr(out + 3, 1ull << threadIdx.x);
}

extern "C" __global__ void whole_grid(Word *out) {
    cg::grid_group grid = cg::this_grid();
    out[grid.thread_rank()] = grid.thread_rank();
    grid.sync();
    Word opposite = out[grid.size() - 1 - grid.thread_rank()];
    grid.sync();
    out[grid.thread_rank()] = opposite;
}

extern "C" __global__ void heap(Word *out) {
    Word *volatile own = (Word *)malloc(sizeof(Word));
    *own = threadIdx.x + 1;
    out[threadIdx.x] = *own;
    free(own);
}

extern "C" __global__ void prints(Word *out) {
    printf("%d %5u|%-5x|%#o %+lld %03hd %c %.2s %*d%%\n", -1, 2u, 255, 8, 1ll << 40, short(-7), 'z',
           "abc", 3, 4);
    printf("%f %08.2f %.1e %g %g %G %g %5.1f\n", 1.5, -2.345, 12345.0, 100000.0, 1e6, 1.5e-5, 0.0,
           INFINITY);
    assert(*out == 1);
}

// A kernel that needs LDS, barriers, scratch memory and atomics.
#include "kernels/kernel.h"

enum { THREADS = 128, SLOTS = 256 };

// Blocks of THREADS. Adds 7 to each element, by way of another wave's private array.
KERNEL relay(long *data, long amount, unsigned count) {
    __shared__ long staged[THREADS];
    __shared__ unsigned arrived;
    // Too large for registers, and indexed by a value that the compiler cannot know.
    volatile int slots[SLOTS];
    if (threadIdx.x == 0) arrived = 0;
    __syncthreads();
    slots[(threadIdx.x + amount) % SLOTS] = amount;
    staged[THREADS - 1 - threadIdx.x] = slots[(threadIdx.x + 7) % SLOTS];
    atomicAdd(&arrived, 1);
    __syncthreads();
    long relayed = staged[threadIdx.x] + arrived - THREADS;
    if (THREAD_INDEX < count) atomicAdd((unsigned long long *)&data[THREAD_INDEX], relayed);
}

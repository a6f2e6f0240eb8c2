// Kernels whose behaviour turns on the shape of their launch.
#include "kernel.h"

// Right on most grids. On 3 blocks it faults, on 5 it hangs, and on 7 it gives the right output but
// spoils `input` for later launches.
KERNEL fickle(long *data, volatile long *input, long far, unsigned count) {
    if (gridDim.x == 3) data[far] = 1;
    while (gridDim.x == 5 && !*input) {}
    FOR_EACH(i, count) data[i] += gridDim.x == 7 ? 1 : 1 + *input;
    if (gridDim.x == 7) *input = 1;
}

// On a grid of one block, and on no other, it first wastes `turns` stores.
KERNEL dawdle(volatile long *data, long turns, unsigned count) {
    if (gridDim.x == 1 && THREAD_INDEX == 0)
        for (long turn = 0; turn < turns; turn++) data[0] = turn;
    FOR_EACH(i, count) data[i] = i + 1;
}

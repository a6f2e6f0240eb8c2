// Kernels that fault or wait.
#include "kernel.h"

// With no bounds check: on too large a grid it leaves its buffer.
KERNEL scatter(long *data, long stride) { data[THREAD_INDEX * stride] = 1; }

KERNEL handshake(volatile int *mine, volatile int *theirs) {
    *mine = 1;
    __threadfence_system();
    while (!*theirs) {}
}

// Ends only on a grid of one block, since nobody opens the gate.
KERNEL stall(long *data, unsigned count, volatile int *started, volatile int *gate) {
    *started = 1;
    __threadfence_system();
    while (gridDim.x > 1 && !*gate) {}
    FOR_EACH(i, count) data[i] += 1;
}

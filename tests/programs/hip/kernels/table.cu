// Kernels that store a pointer to a read-only table with no public symbol, and follow it.
#include "kernels/kernel.h"

static __device__ const long table[4] = {40, 41, 42, 43};

// One thread.
KERNEL choose(const long **slot, long index) { *slot = table + index; }

KERNEL number_from_choice(long *data, const long **slot, unsigned count) {
    FOR_EACH(i, count) data[i] = **slot + 3L * i;
}

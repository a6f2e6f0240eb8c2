// An image whose one variable has no public symbol, and is touched by kernels alone.
#include "kernels/kernel.h"

static __device__ long saved = -1;

// One thread.
KERNEL save(long value) { saved = value; }

KERNEL number_from_saved(long *data, long step, unsigned count) {
    FOR_EACH(i, count) data[i] = saved + step * i;
}

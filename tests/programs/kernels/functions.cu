// A kernel that calls through a table of function pointers.
#include "kernel.h"

__device__ __noinline__ long twice(long value) { return 2 * value; }
__device__ __noinline__ long negated(long value) { return -value; }

__device__ long (*operations[2])(long) = {twice, negated};

KERNEL operate(long *data, long which, unsigned count) {
    FOR_EACH(i, count) data[i] = operations[which](data[i]);
}

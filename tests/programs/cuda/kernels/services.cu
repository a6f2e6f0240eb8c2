// Kernels that print, assert, allocate and call through pointers. HIP compiles them too.
#include <assert.h>
#include <stdio.h>

#include "kernels/kernel.h"

KERNEL report(long *data, long expected, unsigned count) {
    printf("element %u is %ld\n", count - 1, data[count - 1]);
    assert(data[count - 1] == expected);
    data[0] += 1;
}

KERNEL increase(long *data, long amount, unsigned count) { FOR_EACH(i, count) data[i] += amount; }

// One thread each.
KERNEL borrow(long *data) {
    long *volatile own = (long *)malloc(sizeof(long));
    *own = 5;
    *data += *own;
    free(own);
}

KERNEL keep(long **holder) {
    *holder = (long *)malloc(sizeof(long));
    **holder = 7;
}

KERNEL add_kept(long *data, long **holder) { *data += **holder; }

typedef long (*Operation)(long);
__device__ __noinline__ long tripled(long value) { return 3 * value; }
__device__ __noinline__ long negated(long value) { return -value; }
__device__ Operation initialised = tripled;

KERNEL store_operation(Operation *holder) { *holder = negated; }

KERNEL call_both(long *data, Operation given, Operation *holder, unsigned count) {
    FOR_EACH(i, count) data[i] = (*holder)(given(data[i]));
}

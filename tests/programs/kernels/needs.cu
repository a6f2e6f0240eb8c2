// Kernels that need only a little of the memory that they are given.
#include "kernel.h"

// Its arrays lie at offsets in a pool, so no pointer gives them away.
KERNEL mix(long *pool, const long *, long to, long from, unsigned count) {
    FOR_EACH(i, count) pool[to + i] += 3 * pool[from + i];
}

KERNEL clear_if(long *data, const long *flags, unsigned count) {
    if (flags[7]) FOR_EACH(i, count) data[i] = 0;
}

// Its indices count from 1, so a zero is far out of range.
KERNEL gather_from_one(long *const *arrays, const unsigned *indices, unsigned count) {
    FOR_EACH(i, count) arrays[0][i] = arrays[1][indices[i] - 1];
}

// Its ends must never fall, as they do where only some of them are zeroed.
KERNEL gather_in_rows(long *const *arrays, const unsigned *indices, const unsigned *ends,
                      unsigned count) {
    FOR_EACH(i, count) arrays[0][i] = arrays[1][ends[i + 1] - ends[i]] + arrays[1][indices[i]];
}

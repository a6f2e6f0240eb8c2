// Kernels that need only a little of the memory that they are given.
#include "kernel.h"

// Its arrays lie at offsets in a pool, so no pointer gives them away.
KERNEL mix(long *pool, const long *, long to, long from, unsigned count) {
    FOR_EACH(i, count) pool[to + i] += 3 * pool[from + i];
}

KERNEL clear_if(long *data, const long *flags, unsigned count) {
    if (flags[7]) FOR_EACH(i, count) data[i] = 0;
}

// Each index counts from a base of its own, which no stand-in for either suits.
KERNEL gather_from_bases(long *const *arrays, const unsigned *indices, const unsigned *bases,
                         unsigned count) {
    FOR_EACH(i, count) arrays[0][i] = arrays[1][indices[i] - bases[i]];
}

// A zero is far out of range.
KERNEL gather_from_base(long *const *arrays, const unsigned *indices, unsigned base) {
    arrays[0][THREAD_INDEX] = arrays[1][indices[THREAD_INDEX] - base];
}

// Over zeros, all that it writes is NaN.
KERNEL divide(float *out, const float *values, const float *divisors) {
    out[THREAD_INDEX] = values[THREAD_INDEX] / divisors[5];
}

// Its ends must never fall, as they do where only some of them are zeroed.
KERNEL gather_in_rows(long *const *arrays, const unsigned *indices, const unsigned *ends,
                      unsigned count) {
    FOR_EACH(i, count) arrays[0][i] = arrays[1][ends[i + 1] - ends[i]] + arrays[1][indices[i]];
}

// Kernels that use what only Level Zero has.
#include "kernels/kernel.h"

// One thread. Writes the group counts of an indirect launch.
KERNEL choose_grid(unsigned *counts, long groups, unsigned) {
    counts[0] = (unsigned)groups, counts[1] = counts[2] = 1;
}

KERNEL number_from_offset(long *data, long first, unsigned count) {
    FOR_EACH(i, count) data[i] = first + __spirv_BuiltInGlobalOffset(0) + i;
}

KERNEL add_optional(long *data, const long *amounts, unsigned count) {
    FOR_EACH(i, count) data[i] += amounts ? amounts[i] : 7;
}

// Two local arguments, of one element for each thread and of two.
KERNEL add_through_two(long *data, long amount, unsigned count, LOCAL long *one, LOCAL long *two) {
    one[threadIdx.x] = 1;
    two[2 * threadIdx.x + 1] = amount - 1;
    __syncthreads();
    FOR_EACH(i, count) data[i] += one[blockDim.x - 1] + two[2 * blockDim.x - 1];
}

// The constants differ in size, which only the image tells.
KERNEL number_specialized(long *data, long, unsigned count) {
    long first = __spirv_SpecConstant(4, -1L);
    short step = __spirv_SpecConstant(9, (short)-1);
    FOR_EACH(i, count) data[i] = first + step * (long)i;
}

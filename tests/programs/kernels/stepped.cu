// A kernel with the name and parameters of one in arrays.cu, and another result.
#include "kernel.h"

__device__ long step = 2;

KERNEL number(long *data, long first, unsigned count) {
    FOR_EACH(i, count) data[i] = first + step * i;
}

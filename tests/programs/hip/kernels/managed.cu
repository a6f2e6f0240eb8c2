// An image with variables that the host reads and writes directly.
#include "kernels/kernel.h"

__managed__ long origin = -1;
__managed__ unsigned long long visits;

KERNEL number_from_origin(long *data, long step, unsigned count) {
    FOR_EACH(i, count) data[i] = origin + step * i;
    atomicAdd(&visits, 1);
}

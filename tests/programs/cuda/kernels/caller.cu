// A kernel that has to be linked with callee.cu.
#include "kernels/kernel.h"

extern "C" __device__ long element(long first, unsigned index);

KERNEL number(long *data, long first, unsigned count) {
    FOR_EACH(i, count) data[i] = element(first, i);
}

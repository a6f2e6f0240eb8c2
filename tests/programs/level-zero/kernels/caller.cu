// A kernel that needs a function from callee.cu.
#include "kernels/kernel.h"

extern "C" __device__ long stepped(long index);

KERNEL number_linked(long *data, long first, unsigned count) {
    FOR_EACH(i, count) data[i] = first + stepped(i);
}

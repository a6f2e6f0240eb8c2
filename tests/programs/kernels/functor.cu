// A kernel with no arguments, whose threads count along y.
#include "functor.h"
#include "kernel.h"

__constant__ unsigned long functor_words[4096];

KERNEL FUNCTOR_KERNEL() {
    const Functor &functor = *(const Functor *)functor_words;
    unsigned first = blockIdx.x * blockDim.y + threadIdx.y, step = gridDim.x * blockDim.y;
    _Pragma("unroll 1") for (unsigned i = first; i < functor.count; i += step) {
        functor.out[i] += functor.factor * functor.in[i];
    }
}

// Kernels that behave until their data goes wrong.
#include "kernel.h"

// It trusts its indices.
KERNEL scatter_by(float *out, const float *values, const int *indices, unsigned count) {
    FOR_EACH(i, count) out[indices[i]] += values[i];
}

// Also notes which elements it took in this step, with -1 for the others.
KERNEL masked_root(float *out, const float *values, const float *mask, int *taken, unsigned step,
                   unsigned count) {
    FOR_EACH(i, count) {
        out[i] = __builtin_sqrtf(values[i]) + mask[i];
        taken[i] = (i + step) & 1 ? -1 : (int)i;
    }
}

// It reads its weights, and leaves its state different each time.
KERNEL step(long *state, const long *weights) { *state += *weights; }

// It says in the gate's second word that it has come.
KERNEL await(volatile int *gate) {
    gate[1] = 1;
    __threadfence_system();
    while (!*gate) {}
}

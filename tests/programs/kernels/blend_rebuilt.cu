// Other versions of the kernels of blend.cu and watch.cu.
#define SECOND_STEP 20
#include "blend.h"

__device__ long launches;
__device__ long errors[1000];

// One element is wrong.
KERNEL blend(BLEND_PARAMETERS) {
    BLEND(i == 77);
    if (THREAD_INDEX == 0) launches += 1;
}

namespace mended {
// It is right only while its own global starts as zeros.
__global__ void blend_again(BLEND_PARAMETERS) {
    BLEND(errors[i]++);
    if (THREAD_INDEX == 0) launches += 1;
}
} // namespace mended

KERNEL blend_doubles(long *out, long amount, double scale, unsigned) { *out = amount + scale; }

KERNEL blend_less(long *out, long amount) { *out = amount; }

KERNEL scatter_by(float *out, const float *values, const int *indices, unsigned count) {
    FOR_EACH(i, count) if ((unsigned)indices[i] < count) out[indices[i]] += values[i];
}

KERNEL masked_root(float *out, const float *values, const float *mask, int *, unsigned,
                   unsigned count) {
    FOR_EACH(i, count) out[i] = __builtin_sqrtf(values[i] < 0 ? 0 : values[i]) + mask[i];
}

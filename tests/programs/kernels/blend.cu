// The kernel as it is recorded.
#define SECOND_STEP 20
#include "blend.h"

__device__ long launches;

KERNEL blend(BLEND_PARAMETERS) {
    BLEND(0);
    if (THREAD_INDEX == 0) launches += 1;
}

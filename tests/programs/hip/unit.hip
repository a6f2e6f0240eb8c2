// A translation unit with a fat binary of its own, built once for each STEP. It is linked into
// `units`, and into the libraries that `plugins` opens.
#include "kernels/kernel.h"

static __global__ void number(long *data, long first, unsigned count) {
    FOR_EACH(i, count) data[i] = first + STEP * i;
}

#define NAMED(step) number_in_steps_of_##step
#define ENTRY(step) NAMED(step)

// Sets `values[i]` to `10 + STEP * i` on the device. Returns HIP's status.
extern "C" int ENTRY(STEP)(long *values, unsigned count) {
    long *data;
    if (hipError_t error = hipMalloc(&data, count * sizeof *data)) return error;
    number<<<8, 128>>>(data, 10, count);
    hipError_t copied = hipMemcpy(values, data, count * sizeof *data, hipMemcpyDeviceToHost);
    return copied ? copied : hipFree(data);
}

// A launch that holds a texture object, where the runtime can make one.
#include <stdlib.h>

#include "runtime.h"

static void held(void) {
    gpu_open("arrays");
    long *data = new_line(0, 1);
    hipChannelFormatDesc format = {32, 0, 0, 0, hipChannelFormatKindSigned};
    hipResourceDesc resource = {hipResourceTypeLinear, .res.linear = {data, format, BYTES}};
    hipTextureObject_t texture = NULL;
    hipError_t status = hipCreateTextureObject(&texture, &resource, &(hipTextureDesc){0}, NULL);
    if (status == hipErrorNotSupported) exit(UNSUPPORTED);
    HIP(status);
    add(data, (long)texture, NULL);
    gpu_wait(NULL);
    add(put_line(data, 0, 1), 5, NULL);
    expect_line(data, 5, 1, NULL);
    HIP(hipDestroyTextureObject(texture));
}

SCENARIOS({"held", held})

// What the programs that call HIP share, in C and in C++.
#pragma once

#include <hip/hip_runtime_api.h>

#ifdef __cplusplus
extern "C" {
#endif

#include "arrays.h"

#define HIP(call) check_result(call, #call)

static inline void check_result(hipError_t result, const char *call) {
    if (result != hipSuccess) fail("%s gave error %d", call, (int)result);
}

// Prints a call's status, which must be the same with and without krec.
#define SHOW(call) printf("%s: %d\n", #call, (int)(call))

// The module that `gpu_open` loaded for the calling thread's device.
hipModule_t current_module(void);
// The path of an image. A `%s` in `name` stands for the current device's architecture.
char *device_image_path(const char *name);

#ifdef __cplusplus
}
#endif

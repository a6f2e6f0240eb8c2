// What the programs that call CUDA's driver API share.
#pragma once

#include <cuda.h>

#include "program.h"

#define CU(call) check_result(call, #call)

static inline void check_result(CUresult result, const char *call) {
    if (result != CUDA_SUCCESS) fail("%s gave error %d", call, (int)result);
}

// The module that `gpu_open` loaded for the calling thread's device.
CUmodule current_module(void);
// Makes device 0's primary context current, and loads nothing.
void open_device(void);
// The path of an image. A `%d` in `name` stands for the current device's architecture.
char *device_image_path(const char *name);

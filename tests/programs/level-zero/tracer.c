// A preloaded profiler. It attaches as unitrace does, through the loader's tracing layer, prints
// each launch and each allocation, and puts a command of its own before each launch.
#include <level_zero/layers/zel_tracing_api.h>
#include <stdio.h>
#include <stdlib.h>

static void launching(ze_command_list_append_launch_kernel_params_t *call, ze_result_t result,
                      void *tracer, void **instance) {
    (void)result, (void)tracer, (void)instance;
    dprintf(1, "the tool saw a launch\n");
    if (zeCommandListAppendBarrier(*call->phCommandList, NULL, 0, NULL)) abort();
}

static void allocating(ze_mem_alloc_device_params_t *call, ze_result_t result, void *tracer,
                       void **instance) {
    (void)result, (void)tracer, (void)instance;
    dprintf(1, "the tool saw an allocation of %zu bytes\n", *call->psize);
}

__attribute__((constructor)) static void attach(void) {
    zel_tracer_handle_t tracer;
    zel_tracer_desc_t description = {.stype = ZEL_STRUCTURE_TYPE_TRACER_DESC, .pUserData = &tracer};
    zel_core_callbacks_t callbacks = {.CommandList.pfnAppendLaunchKernelCb = launching,
                                      .Mem.pfnAllocDeviceCb = allocating};
    if (zeInit(0) || zelTracerCreate(&description, &tracer)) abort();
    if (zelTracerSetPrologues(tracer, &callbacks) || zelTracerSetEnabled(tracer, 1)) abort();
}

// One process that uses CUDA beside Level Zero. It declares the little of CUDA that it needs.
#include <dlfcn.h>

#include "driver.h"

// Each thread adds 20 to one element.
static const char ptx[] = ".version 7.0\n.target sm_80\n.address_size 64\n"
                          ".visible .entry add_twenty(.param .u64 data) {\n"
                          "  .reg .u32 %thread;\n"
                          "  .reg .u64 %at, %value;\n"
                          "  ld.param.u64 %at, [data];\n"
                          "  mov.u32 %thread, %tid.x;\n"
                          "  mad.wide.u32 %at, %thread, 8, %at;\n"
                          "  ld.u64 %value, [%at];\n"
                          "  add.u64 %value, %value, 20;\n"
                          "  st.u64 [%at], %value;\n"
                          "  ret;\n"
                          "}\n";

static void *cuda;

// A call without a prototype: on x86-64 each of its integers and pointers travels in the same way.
#define CUDA(name, ...) CHECK(((int (*)())dlsym(cuda, #name))(__VA_ARGS__) == 0)

// Launches on CUDA, on Level Zero, and on CUDA again.
static void both(void) {
    void *context, *module, *function, *theirs;
    long values[COUNT];
    make_line(values, 0, 2);
    if (!(cuda = dlopen("libcuda.so.1", RTLD_NOW))) fail("%s", dlerror());
    CUDA(cuInit, 0);
    gpu_open("arrays");
    CUDA(cuDevicePrimaryCtxRetain, &context, 0);
    CUDA(cuCtxSetCurrent, context);
    CUDA(cuModuleLoadData, &module, ptx);
    CUDA(cuModuleGetFunction, &function, module, "add_twenty");
    CUDA(cuMemAlloc_v2, &theirs, sizeof values);
    long *ours = new_line(0, 1);
    CUDA(cuMemcpyHtoD_v2, theirs, values, sizeof values);
    for (int round = 0; round < 2; round++) {
        if (round) add(ours, 7, NULL);
        CUDA(cuLaunchKernel, function, 1, 1, 1, COUNT, 1, 1, 0, NULL, &(void *){&theirs}, NULL);
    }
    CUDA(cuMemcpyDtoH_v2, values, theirs, sizeof values);
    check_line(values, 40, 2);
    expect_line(ours, 7, 1, NULL);
}

SCENARIOS({"both", both})

// Numbers an array through a driver that is not linked, but found at run time.
#include <cudaTypedefs.h>
#include <dlfcn.h>
#include <stdlib.h>

#include "driver.h"

static void *driver;
// The resolver's two ABIs. A route uses whichever it has set, or dlsym without either.
static CUresult (*resolver_v1)(const char *, void **, int, cuuint64_t);
static PFN_cuGetProcAddress_v12000 resolver_v2;
static cuuint64_t resolver_flags = CU_GET_PROC_ADDRESS_DEFAULT;

static void *exported(const char *symbol) {
    if (!driver) driver = dlopen("libcuda.so.1", RTLD_NOW);
    if (!driver) fail("%s", dlerror());
    void *function = dlsym(driver, symbol);
    if (!function) fail("%s", dlerror());
    return function;
}

static void *resolved(const char *name, int version) {
    void *function = NULL;
    CU(resolver_v1 ? resolver_v1(name, &function, version, resolver_flags)
                   : resolver_v2(name, &function, version, resolver_flags, NULL));
    CHECK(function);
    return function;
}

static void *find(const char *name, const char *symbol) {
    return resolver_v1 || resolver_v2 ? resolved(name, 12000) : exported(symbol);
}

// cuda.h turns a name such as cuMemAlloc into its symbol, cuMemAlloc_v2, where it is expanded.
#define QUOTED(symbol) #symbol
#define CALL(name, ...) CU(((__typeof__(&name))find(#name, QUOTED(name)))(__VA_ARGS__))

static void number(void) {
    CUdevice device;
    CUcontext context;
    CUmodule module;
    CUfunction function;
    CUdeviceptr data;
    long values[COUNT], first = 10;
    unsigned count = COUNT;
    void *arguments[] = {&data, &first, &count};
    make_line(values, 20, 0);
    CALL(cuInit, 0);
    CALL(cuDeviceGet, &device, 0);
    CALL(cuDevicePrimaryCtxRetain, &context, device);
    CALL(cuCtxSetCurrent, context);
    CALL(cuModuleLoadData, &module, read_file(image_path("arrays.fatbin"), NULL));
    CALL(cuModuleGetFunction, &function, module, "number");
    CALL(cuMemAlloc, &data, BYTES);
    CALL(cuMemcpyHtoD, data, values, BYTES);
    CALL(cuLaunchKernel, function, 8, 1, 1, 128, 1, 1, 0, NULL, arguments, NULL);
    CALL(cuMemcpyDtoH, values, data, BYTES);
    CALL(cuMemFree, data);
    check_line(values, 10, 1);
}

static void by_resolver(void) {
    resolver_v2 = exported("cuGetProcAddress_v2");
    number();
}

static void by_old_resolver(void) {
    resolver_v1 = exported("cuGetProcAddress");
    number();
}

static void by_per_thread_resolver(void) {
    resolver_flags = CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
    by_resolver();
}

static void by_resolved_resolver(void) {
    resolver_v2 = exported("cuGetProcAddress_v2");
    resolver_v2 = resolved("cuGetProcAddress", 12000);
    number();
}

static void by_resolved_old_resolver(void) {
    resolver_v2 = exported("cuGetProcAddress_v2");
    resolver_v1 = resolved("cuGetProcAddress", 11030);
    number();
}

SCENARIOS({"dlsym", number}, {"resolver", by_resolver}, {"old-resolver", by_old_resolver},
          {"per-thread-resolver", by_per_thread_resolver},
          {"resolved-resolver", by_resolved_resolver},
          {"resolved-old-resolver", by_resolved_old_resolver})

// Numbers an array through a runtime that is not linked, but found at run time.
#include <dlfcn.h>
#include <stdint.h>

#include "runtime.h"

static const char *file = "libamdhip64.so.5";
static void *runtime;
static hipError_t (*resolver)(const char *, void **, int, uint64_t, int *);
static int version;

static void *find(const char *name) {
    if (!runtime) runtime = dlopen(file, RTLD_NOW);
    if (!runtime) fail("%s", dlerror());
    void *function = NULL;
    if (resolver)
        HIP(resolver(name, &function, version, 0, NULL));
    else
        function = dlsym(runtime, name);
    if (!function) fail("%s was not found", name);
    return function;
}

#define CALL(name, ...) HIP(((__typeof__(&name))find(#name))(__VA_ARGS__))

static void number(void) {
    hipModule_t module;
    hipFunction_t function;
    void *data;
    long values[COUNT], first = 10;
    unsigned count = COUNT;
    make_line(values, 20, 0);
    CALL(hipModuleLoad, &module, image_path("arrays.bundle"));
    CALL(hipModuleGetFunction, &function, module, "number");
    CALL(hipMalloc, &data, BYTES);
    CALL(hipMemcpyHtoD, data, values, BYTES);
    CALL(hipModuleLaunchKernel, function, 8, 1, 1, 128, 1, 1, 0, NULL,
         (void *[]){&data, &first, &count}, NULL);
    CALL(hipMemcpyDtoH, values, data, BYTES);
    CALL(hipFree, data);
    check_line(values, 10, 1);
}

// copy FILE
static void in_copy(void) {
    file = word(0);
    number();
}

static void open_resolver(void) {
    CALL(hipRuntimeGetVersion, &version);
    resolver = find("hipGetProcAddress");
}

static void by_resolver(void) {
    open_resolver();
    number();
}

static void by_resolved_resolver(void) {
    open_resolver();
    resolver = find("hipGetProcAddress");
    number();
}

// Asks for calls that only some runtimes have, or none.
static void probe(void) {
    const char *names[] = {"hipGetProcAddress",    "hipExtModuleLaunchKernel", "hipGraphLaunch_spt",
                           "hipDrvLaunchKernelEx", "hipLibraryLoadData",       "hipNoSuchCall"};
    find("hipInit");
    for (size_t i = 0; i < LENGTH(names); i++)
        printf("%s: %s\n", names[i], dlsym(runtime, names[i]) ? "found" : "missing");
}

SCENARIOS({"dlsym", number}, {"resolver", by_resolver}, {"resolved-resolver", by_resolved_resolver},
          {"copy", in_copy}, {"probe", probe})

// A CUDA program that builds with a C compiler alone: cc saxpy.c -o saxpy -ldl
//
// It runs y = a * x + y three times by `saxpy`, which has a stride loop and so suits any grid, and
// then doubles y by `twice`, which has one thread for each element. It exits 3 if there is no GPU.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

static const char ptx[] =
    ".version 7.0\n"
    ".target sm_52\n"
    ".address_size 64\n"
    ".visible .entry saxpy(.param .u32 n, .param .f32 a, .param .u64 x, .param .u64 y) {\n"
    "    .reg .pred done; .reg .u32 i, count, width, step, lane; .reg .f32 fa, fx, fy;\n"
    "    .reg .u64 xs, ys, at;\n"
    "    ld.param.u32 count, [n]; ld.param.f32 fa, [a];\n"
    "    ld.param.u64 xs, [x]; ld.param.u64 ys, [y];\n"
    "    mov.u32 width, %ntid.x; mov.u32 lane, %tid.x;\n"
    "    mov.u32 i, %ctaid.x; mad.lo.u32 i, i, width, lane;\n"
    "    mov.u32 step, %nctaid.x; mul.lo.u32 step, step, width;\n"
    "next:\n"
    "    setp.ge.u32 done, i, count; @done ret;\n"
    "    mad.wide.u32 at, i, 4, xs; ld.f32 fx, [at];\n"
    "    mad.wide.u32 at, i, 4, ys; ld.f32 fy, [at];\n"
    "    fma.rn.f32 fy, fa, fx, fy; st.f32 [at], fy;\n"
    "    add.u32 i, i, step; bra next;\n"
    "}\n"
    ".visible .entry twice(.param .u32 n, .param .u64 y) {\n"
    "    .reg .pred done; .reg .u32 i, count, width, lane; .reg .f32 fy; .reg .u64 at;\n"
    "    ld.param.u32 count, [n]; ld.param.u64 at, [y];\n"
    "    mov.u32 width, %ntid.x; mov.u32 lane, %tid.x;\n"
    "    mov.u32 i, %ctaid.x; mad.lo.u32 i, i, width, lane;\n"
    "    setp.ge.u32 done, i, count; @done ret;\n"
    "    mad.wide.u32 at, i, 4, at; ld.f32 fy, [at];\n"
    "    add.f32 fy, fy, fy; st.f32 [at], fy;\n"
    "    ret;\n"
    "}\n";

enum { COUNT = 4096, BLOCK = 256, NO_GPU = 3 };

static void *driver;

static void check(const char *call, int status) {
    if (status == 0) return;
    fprintf(stderr, "saxpy: %s gave error %d\n", call, status);
    exit(1);
}

// Calls the driver's function `name`, whose parameters have the `types`, with the values that follow.
#define TRY(name, types, ...) ((int(*) types)dlsym(driver, #name))(__VA_ARGS__)
#define CALL(name, ...) check(#name, TRY(name, __VA_ARGS__))

static void launch(void *module, const char *name, void **arguments) {
    void *kernel;
    CALL(cuModuleGetFunction, (void **, void *, const char *), &kernel, module, name);
    CALL(cuLaunchKernel, (void *, int, int, int, int, int, int, int, void *, void **, void **),
         kernel, COUNT / BLOCK, 1, 1, BLOCK, 1, 1, 0, NULL, arguments, NULL);
}

static size_t upload(const float *values) {
    size_t address;
    CALL(cuMemAlloc_v2, (size_t *, size_t), &address, COUNT * sizeof(float));
    CALL(cuMemcpyHtoD_v2, (size_t, const void *, size_t), address, values, COUNT * sizeof(float));
    return address;
}

int main(void) {
    driver = dlopen("libcuda.so.1", RTLD_NOW);
    if (!driver || TRY(cuInit, (int), 0) != 0) return fputs("saxpy: no GPU\n", stderr), NO_GPU;
    int device;
    void *context, *module;
    char name[256];
    CALL(cuDeviceGet, (int *, int), &device, 0);
    CALL(cuDeviceGetName, (char *, int, int), name, sizeof name, device);
    CALL(cuDevicePrimaryCtxRetain, (void **, int), &context, device);
    CALL(cuCtxSetCurrent, (void *), context);
    CALL(cuModuleLoadData, (void **, const void *), &module, ptx);

    static float values[COUNT];
    for (int i = 0; i < COUNT; i++) values[i] = i;
    size_t x = upload(values), y = upload(values);
    int n = COUNT;
    float a = 0.5f;
    for (int round = 0; round < 3; round++) launch(module, "saxpy", (void *[]){&n, &a, &x, &y});
    launch(module, "twice", (void *[]){&n, &y});
    CALL(cuMemcpyDtoH_v2, (void *, size_t, size_t), values, y, sizeof values);

    for (int i = 0; i < COUNT; i++) {
        if (values[i] != 5.0f * i) return fprintf(stderr, "saxpy: element %d is wrong\n", i), 1;
    }
    printf("%d elements are right on %s\n", COUNT, name);
    return 0;
}

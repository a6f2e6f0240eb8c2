// Each way to load code. The scenarios spoil their copy of an image as soon as the runtime allows.
#include <dlfcn.h>
#include <hip/hiprtc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "runtime.h"

// Runs a `number` that must set element i to `10 + step * i`.
static void run(hipModule_t module, long step) {
    hipFunction_t function;
    long *data = new_line(20, 0), first = 10;
    unsigned count = COUNT;
    HIP(hipModuleGetFunction(&function, module, "number"));
    HIP(hipModuleLaunchKernel(function, 2, 1, 1, 32, 1, 1, 0, NULL,
                              (void *[]){&data, &first, &count}, NULL));
    expect_line(data, 10, step, NULL);
    gpu_free(data);
}

static hipModule_t from_file(const char *name) {
    hipModule_t module;
    size_t size;
    char *bytes = read_file(device_image_path(name), &size);
    FILE *file = fopen("scratch-image", "wb");
    CHECK(file && fwrite(bytes, 1, size, file) == size && fclose(file) == 0);
    HIP(hipModuleLoad(&module, "scratch-image"));
    unlink("scratch-image");
    return module;
}

static hipError_t load_with_options(hipModule_t *module, const void *image) {
    return hipModuleLoadDataEx(module, image, 0, NULL, NULL);
}

// The image ends just before a page that cannot be read, since no call is told its length.
static hipModule_t from_memory(hipError_t (*load)(hipModule_t *, const void *), const char *name) {
    hipModule_t module;
    size_t size, page = (size_t)getpagesize();
    char *bytes = read_file(device_image_path(name), &size);
    size_t room = (size + page - 1) / page * page;
    char *pages = mmap(NULL, room + page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(pages != MAP_FAILED && mprotect(pages, room, PROT_READ | PROT_WRITE) == 0);
    HIP(load(&module, memcpy(pages + ((room - size) & ~(size_t)7), bytes, size)));
    explicit_bzero(pages, room);
    return module;
}

// each-call IMAGE
static void each_call(void) {
    gpu_open(NULL);
    run(from_file(word(0)), 1);
    run(from_memory(hipModuleLoadData, word(0)), 1);
    run(from_memory(load_with_options, word(0)), 1);
}

static void reload(void) {
    gpu_open(NULL);
    hipModule_t module = from_memory(hipModuleLoadData, "arrays.bundle");
    run(module, 1);
    HIP(hipModuleUnload(module));
    run(from_memory(hipModuleLoadData, "stepped.bundle"), 2);
}

static void junk(void) {
    static const char text[4096] = "this is no code object";
    hipModule_t module;
    gpu_open("arrays");
    SHOW(hipModuleLoadData(&module, text));
    SHOW(hipModuleLoadData(&module, NULL));
    SHOW(hipModuleLoad(&module, "no-such-file"));
    run(current_module(), 1);
}

// hipRTC left the runtime's library for one of its own after ROCm 5.2.
static void *compiler_call(const char *name) {
    void *library = dlopen("libhiprtc.so", RTLD_NOW);
    void *call = dlsym(library ? library : RTLD_DEFAULT, name);
    if (!call) fail("%s", dlerror());
    return call;
}

#define RTC(name, ...) CHECK(((__typeof__(&name))compiler_call(#name))(__VA_ARGS__) == 0)

static void compiled(void) {
    static const char source[] = "extern \"C\" __global__ void number(long *data, long first,\n"
                                 "                                    unsigned count) {\n"
                                 "    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;\n"
                                 "    for (; i < count; i += gridDim.x * blockDim.x)\n"
                                 "        data[i] = first + 3L * i;\n"
                                 "}\n";
    hiprtcProgram program;
    hipModule_t module;
    size_t size;
    gpu_open(NULL);
    RTC(hiprtcCreateProgram, &program, source, "number.hip", 0, NULL, NULL);
    RTC(hiprtcCompileProgram, program, 0, NULL);
    RTC(hiprtcGetCodeSize, program, &size);
    char *code = malloc(size);
    RTC(hiprtcGetCode, program, code);
    RTC(hiprtcDestroyProgram, &program);
    HIP(hipModuleLoadData(&module, code));
    explicit_bzero(code, size);
    run(module, 3);
}

SCENARIOS({"each-call", each_call}, {"reload", reload}, {"junk", junk}, {"compiled", compiled})

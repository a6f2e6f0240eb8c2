// Implements gpu.h and runtime.h on HIP's module calls, through linked symbols.
#include <string.h>

#include "runtime.h"

enum { MAX_DEVICES = 2 };

static const char *module_name;
static hipModule_t modules[MAX_DEVICES];
static _Thread_local int selected;

hipModule_t current_module(void) { return modules[selected]; }

char *device_image_path(const char *name) {
    hipDeviceProp_t properties;
    char file[512];
    HIP(hipGetDeviceProperties(&properties, selected));
    // Features follow the name, as in gfx90a:sramecc+:xnack-.
    snprintf(file, sizeof file, name, strtok(properties.gcnArchName, ":"));
    return image_path(file);
}

void gpu_open(const char *module) {
    module_name = module;
    HIP(hipInit(0));
    gpu_select(0);
}

int gpu_device_count(void) {
    int count;
    HIP(hipGetDeviceCount(&count));
    return count;
}

void gpu_select(int ordinal) {
    CHECK(ordinal < MAX_DEVICES);
    selected = ordinal;
    HIP(hipSetDevice(ordinal));
    if (!module_name || modules[ordinal]) return;
    char name[256];
    snprintf(name, sizeof name, "%s.bundle", module_name);
    HIP(hipModuleLoadData(&modules[ordinal], read_file(image_path(name), NULL)));
}

int gpu_try_alloc(void **buffer, size_t bytes) { return hipMalloc(buffer, bytes); }

int gpu_try_free(void *buffer) { return hipFree(buffer); }

void *gpu_alloc(size_t bytes) {
    void *buffer;
    HIP(hipMalloc(&buffer, bytes));
    return buffer;
}

void gpu_free(void *buffer) { HIP(hipFree(buffer)); }

void *gpu_alloc_managed(size_t bytes) {
    void *buffer;
    HIP(hipMallocManaged(&buffer, bytes, hipMemAttachGlobal));
    return buffer;
}

void *gpu_alloc_pinned(size_t bytes) {
    void *buffer;
    HIP(hipHostMalloc(&buffer, bytes, hipHostMallocMapped | hipHostMallocCoherent));
    return buffer;
}

void gpu_free_pinned(void *buffer) { HIP(hipHostFree(buffer)); }

void *gpu_alloc_ordered(size_t bytes, GpuStream stream) {
    void *buffer;
    HIP(hipMallocAsync(&buffer, bytes, (hipStream_t)stream));
    return buffer;
}

void gpu_free_ordered(void *buffer, GpuStream stream) {
    HIP(hipFreeAsync(buffer, (hipStream_t)stream));
}

void *gpu_global(const char *name) {
    void *address;
    size_t bytes;
    HIP(hipModuleGetGlobal(&address, &bytes, current_module(), name));
    return address;
}

void gpu_write(void *to, const void *from, size_t bytes) {
    HIP(hipMemcpy(to, from, bytes, hipMemcpyHostToDevice));
}

// A fill of device memory returns before it is done (`ihipMemset` in clr's hip_memory.cpp).
void gpu_fill(void *to, unsigned char byte, size_t bytes) {
    HIP(hipMemset(to, byte, bytes));
    gpu_wait(NULL);
}

void gpu_read(void *to, const void *from, size_t bytes) {
    HIP(hipMemcpy(to, from, bytes, hipMemcpyDeviceToHost));
}

GpuStream gpu_stream(void) {
    hipStream_t stream;
    HIP(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
    return (GpuStream)stream;
}

void gpu_needs_concurrency(void) {}

void gpu_queue_write(void *to, const void *pinned, size_t bytes, GpuStream stream) {
    HIP(hipMemcpyAsync(to, pinned, bytes, hipMemcpyHostToDevice, (hipStream_t)stream));
}

void gpu_order(GpuStream waiter, GpuStream awaited) {
    hipEvent_t event;
    HIP(hipEventCreateWithFlags(&event, hipEventDisableTiming));
    HIP(hipEventRecord(event, (hipStream_t)awaited));
    HIP(hipStreamWaitEvent((hipStream_t)waiter, event, 0));
    HIP(hipEventDestroy(event));
}

int gpu_try_wait(GpuStream stream) { return hipStreamSynchronize((hipStream_t)stream); }

void gpu_wait(GpuStream stream) { HIP(gpu_try_wait(stream)); }

int gpu_try_launch(const char *kernel, GpuShape shape, const GpuArgument *arguments) {
    void *values[MAX_ARGUMENTS];
    hipFunction_t function;
    hipError_t result = hipModuleGetFunction(&function, current_module(), kernel);
    if (result != hipSuccess) return result;
    return hipModuleLaunchKernel(function, shape.grid[0], shape.grid[1], shape.grid[2],
                                 shape.block[0], shape.block[1], shape.block[2], shape.shared_bytes,
                                 (hipStream_t)shape.stream, values_of(arguments, values), NULL);
}

void gpu_launch(const char *kernel, GpuShape shape, const GpuArgument *arguments) {
    HIP(gpu_try_launch(kernel, shape, arguments));
}

void gpu_graph_begin(GpuStream stream) {
    HIP(hipStreamBeginCapture((hipStream_t)stream, hipStreamCaptureModeRelaxed));
}

GpuGraph gpu_graph_end(GpuStream stream) {
    hipGraph_t graph;
    hipGraphExec_t executable;
    HIP(hipStreamEndCapture((hipStream_t)stream, &graph));
    HIP(hipGraphInstantiate(&executable, graph, NULL, NULL, 0));
    HIP(hipGraphDestroy(graph));
    return (GpuGraph)executable;
}

void gpu_graph_launch(GpuGraph graph, GpuStream stream) {
    HIP(hipGraphLaunch((hipGraphExec_t)graph, (hipStream_t)stream));
}

// ROCm 5.2 puts launches by host stub into a graph, but not hipModuleLaunchKernel's.
int gpu_graphs_hold_launches(void) {
    int version;
    HIP(hipRuntimeGetVersion(&version));
    return version >= 50300000;
}

// Implements gpu.h and driver.h on CUDA's driver API, through linked symbols.
#include "gpu.h"

#include <stdlib.h>

#include "driver.h"

enum { MAX_DEVICES = 2 };

static const char *module_name;
static CUcontext contexts[MAX_DEVICES];
static CUmodule modules[MAX_DEVICES];
static _Thread_local int selected;

CUmodule current_module(void) { return modules[selected]; }

void open_device(void) { gpu_open(NULL); }

char *device_image_path(const char *name) {
    CUdevice device;
    int major;
    char file[256];
    CU(cuCtxGetDevice(&device));
    CU(cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device));
    snprintf(file, sizeof file, name, 10 * major);
    return image_path(file);
}

void gpu_open(const char *module) {
    module_name = module;
    CU(cuInit(0));
    gpu_select(0);
}

int gpu_device_count(void) {
    int count;
    CU(cuDeviceGetCount(&count));
    return count;
}

static CUmodule load_module(void) {
    char name[256];
    CUmodule module;
    snprintf(name, sizeof name, "%s.sm_%%d.cubin", module_name);
    CU(cuModuleLoadData(&module, read_file(device_image_path(name), NULL)));
    return module;
}

void gpu_select(int ordinal) {
    CHECK(ordinal < MAX_DEVICES);
    selected = ordinal;
    if (!contexts[ordinal]) {
        CUdevice device;
        CU(cuDeviceGet(&device, ordinal));
        CU(cuDevicePrimaryCtxRetain(&contexts[ordinal], device));
    }
    CU(cuCtxSetCurrent(contexts[ordinal]));
    if (module_name && !modules[ordinal]) modules[ordinal] = load_module();
}

int gpu_try_alloc(void **buffer, size_t bytes) {
    CUdeviceptr address = 0;
    CUresult result = cuMemAlloc(&address, bytes);
    *buffer = (void *)address;
    return result;
}

int gpu_try_free(void *buffer) { return cuMemFree((CUdeviceptr)buffer); }

void *gpu_alloc(size_t bytes) {
    void *buffer;
    CU(gpu_try_alloc(&buffer, bytes));
    return buffer;
}

void gpu_free(void *buffer) { CU(gpu_try_free(buffer)); }

void *gpu_alloc_managed(size_t bytes) {
    CUdeviceptr address;
    CU(cuMemAllocManaged(&address, bytes, CU_MEM_ATTACH_GLOBAL));
    return (void *)address;
}

void *gpu_alloc_pinned(size_t bytes) {
    void *buffer;
    CU(cuMemHostAlloc(&buffer, bytes, CU_MEMHOSTALLOC_DEVICEMAP));
    return buffer;
}

void gpu_free_pinned(void *buffer) { CU(cuMemFreeHost(buffer)); }

void *gpu_alloc_ordered(size_t bytes, GpuStream stream) {
    CUdeviceptr address;
    CU(cuMemAllocAsync(&address, bytes, (CUstream)stream));
    return (void *)address;
}

void gpu_free_ordered(void *buffer, GpuStream stream) {
    CU(cuMemFreeAsync((CUdeviceptr)buffer, (CUstream)stream));
}

void *gpu_global(const char *name) {
    CUdeviceptr address;
    CU(cuModuleGetGlobal(&address, NULL, current_module(), name));
    return (void *)address;
}

// A copy from pageable memory, and a fill, may return before they are done ("API synchronization
// behavior" in the driver API reference).
void gpu_write(void *to, const void *from, size_t bytes) {
    CU(cuMemcpyHtoD((CUdeviceptr)to, from, bytes));
    gpu_wait(NULL);
}

void gpu_fill(void *to, unsigned char byte, size_t bytes) {
    CU(cuMemsetD8((CUdeviceptr)to, byte, bytes));
    gpu_wait(NULL);
}

void gpu_read(void *to, const void *from, size_t bytes) {
    CU(cuMemcpyDtoH(to, (CUdeviceptr)from, bytes));
}

GpuStream gpu_stream(void) {
    CUstream stream;
    CU(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    return (GpuStream)stream;
}

void gpu_needs_concurrency(void) {}

void gpu_queue_write(void *to, const void *pinned, size_t bytes, GpuStream stream) {
    CU(cuMemcpyHtoDAsync((CUdeviceptr)to, pinned, bytes, (CUstream)stream));
}

void gpu_order(GpuStream waiter, GpuStream awaited) {
    CUevent event;
    CU(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
    CU(cuEventRecord(event, (CUstream)awaited));
    CU(cuStreamWaitEvent((CUstream)waiter, event, 0));
    CU(cuEventDestroy(event));
}

int gpu_try_wait(GpuStream stream) { return cuStreamSynchronize((CUstream)stream); }

void gpu_wait(GpuStream stream) { CU(gpu_try_wait(stream)); }

int gpu_try_launch(const char *kernel, GpuShape shape, const GpuArgument *arguments) {
    void *values[MAX_ARGUMENTS];
    CUfunction function;
    CUresult result = cuModuleGetFunction(&function, current_module(), kernel);
    if (result != CUDA_SUCCESS) return result;
    return cuLaunchKernel(function, shape.grid[0], shape.grid[1], shape.grid[2], shape.block[0],
                          shape.block[1], shape.block[2], shape.shared_bytes,
                          (CUstream)shape.stream, values_of(arguments, values), NULL);
}

void gpu_launch(const char *kernel, GpuShape shape, const GpuArgument *arguments) {
    CU(gpu_try_launch(kernel, shape, arguments));
}

void gpu_graph_begin(GpuStream stream) {
    CU(cuStreamBeginCapture((CUstream)stream, CU_STREAM_CAPTURE_MODE_RELAXED));
}

GpuGraph gpu_graph_end(GpuStream stream) {
    CUgraph graph;
    CUgraphExec executable;
    CU(cuStreamEndCapture((CUstream)stream, &graph));
    CU(cuGraphInstantiate(&executable, graph, 0));
    CU(cuGraphDestroy(graph));
    return (GpuGraph)executable;
}

void gpu_graph_launch(GpuGraph graph, GpuStream stream) {
    CU(cuGraphLaunch((CUgraphExec)graph, (CUstream)stream));
}

int gpu_graphs_hold_launches(void) { return 1; }

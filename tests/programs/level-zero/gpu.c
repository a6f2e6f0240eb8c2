// Implements gpu.h and driver.h on immediate lists, through the loader's linked symbols.
//
// All but graphs is in version 1.5 of the API. That has no in-order lists, so a barrier follows
// each command.
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "driver.h"

enum { MAX_DEVICES = 2, MAX_CONTEXTS = 4, MAX_GROUPS = 8, MAX_KERNELS = 16 };

struct OpaqueStream {
    ze_command_list_handle_t list;
    // One thread at a time may append to a list.
    pthread_mutex_t appending;
    int building_graph;
};

// A device in a context.
typedef struct {
    ze_context_handle_t context;
    ze_device_handle_t handle;
    ze_module_handle_t module;
    GpuStream default_stream;
    ze_command_queue_group_properties_t groups[MAX_GROUPS];
    uint32_t group_count, compute_group;
} Device;

typedef struct {
    const char *name;
    ze_kernel_handle_t handle;
} Kernel;

static const char *module_name;
static ze_driver_handle_t driver;
// Each device in the first context, and then one in each later context.
static Device devices[MAX_DEVICES + MAX_CONTEXTS];
static _Thread_local Device *device = devices;
// A kernel's handle holds its arguments, so each thread has its own. A NULL name ends a row.
static _Thread_local Kernel kernels[LENGTH(devices)][MAX_KERNELS + 1];

#define TRY(call)                                                                                  \
    do {                                                                                           \
        ze_result_t tried = (call);                                                                \
        if (tried != ZE_RESULT_SUCCESS) return tried;                                              \
    } while (0)

// Gives `append`'s result. In it, `list` is the stream's.
#define APPEND(stream, append)                                                                     \
    ({                                                                                             \
        GpuStream held = (stream) ? (stream) : device->default_stream;                             \
        ze_command_list_handle_t list = held->list;                                                \
        pthread_mutex_lock(&held->appending);                                                      \
        ze_result_t appended = (append);                                                           \
        if (!appended) appended = zeCommandListAppendBarrier(list, NULL, 0, NULL);                 \
        pthread_mutex_unlock(&held->appending);                                                    \
        appended;                                                                                  \
    })

ze_driver_handle_t current_driver(void) { return driver; }

ze_context_handle_t current_context(void) { return device->context; }

ze_device_handle_t current_device(void) { return device->handle; }

ze_module_handle_t current_module(void) { return device->module; }

ze_command_list_handle_t list_of(GpuStream stream) {
    return (stream ? stream : device->default_stream)->list;
}

static int computes(uint32_t group) {
    return device->groups[group].flags & ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE;
}

static ze_command_queue_desc_t engine_in(uint32_t group, unsigned index) {
    return (ze_command_queue_desc_t){.stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
                                     .ordinal = group,
                                     .index = index % device->groups[group].numQueues,
                                     .mode = ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS};
}

ze_command_queue_desc_t compute_engine(unsigned index) {
    return engine_in(device->compute_group, index);
}

unsigned copy_engines(ze_command_queue_desc_t *engines, unsigned most) {
    unsigned count = 0;
    for (uint32_t group = 0; group < device->group_count; group++) {
        for (unsigned i = 0; !computes(group) && i < device->groups[group].numQueues; i++)
            if (count < most) engines[count++] = engine_in(group, i);
    }
    return count;
}

void needs_engines(unsigned count) {
    if (device->groups[device->compute_group].numQueues >= count) return;
    fprintf(stderr, "the device has fewer than %u compute engines\n", count);
    _exit(UNSUPPORTED);
}

static GpuStream stream_on(unsigned engine) {
    GpuStream stream = calloc(1, sizeof *stream);
    ze_command_queue_desc_t queue = compute_engine(engine);
    CHECK(stream && pthread_mutex_init(&stream->appending, NULL) == 0);
    ZE(zeCommandListCreateImmediate(device->context, device->handle, &queue, &stream->list));
    return stream;
}

static ze_result_t create_event(ze_event_pool_handle_t *pool, ze_event_handle_t *event) {
    ze_event_pool_desc_t one = {.stype = ZE_STRUCTURE_TYPE_EVENT_POOL_DESC,
                                .flags = ZE_EVENT_POOL_FLAG_HOST_VISIBLE,
                                .count = 1};
    ze_event_desc_t first = {.stype = ZE_STRUCTURE_TYPE_EVENT_DESC,
                             .signal = ZE_EVENT_SCOPE_FLAG_HOST,
                             .wait = ZE_EVENT_SCOPE_FLAG_HOST};
    TRY(zeEventPoolCreate(device->context, &one, 1, &device->handle, pool));
    return zeEventCreate(*pool, &first, event);
}

ze_event_handle_t new_event(void) {
    ze_event_pool_handle_t pool;
    ze_event_handle_t event;
    ZE(create_event(&pool, &event));
    return event;
}

ze_module_handle_t load_module(const char *name, const char *flags) {
    char file[256];
    ze_module_handle_t module;
    ze_module_desc_t image = {.stype = ZE_STRUCTURE_TYPE_MODULE_DESC,
                              .format = ZE_MODULE_FORMAT_IL_SPIRV,
                              .pBuildFlags = flags};
    snprintf(file, sizeof file, "%s.spv", name);
    image.pInputModule = (uint8_t *)read_file(image_path(file), &image.inputSize);
    ZE(zeModuleCreate(device->context, device->handle, &image, &module, NULL));
    return module;
}

static ze_context_handle_t new_context(void) {
    ze_context_desc_t plain = {.stype = ZE_STRUCTURE_TYPE_CONTEXT_DESC};
    ze_context_handle_t context;
    ZE(zeContextCreate(driver, &plain, &context));
    return context;
}

void gpu_open(const char *module) {
    uint32_t one = 1;
    module_name = module;
    ZE(zeInit(ZE_INIT_FLAG_GPU_ONLY));
    ZE(zeDriverGet(&one, &driver));
    devices[0].context = new_context();
    gpu_select(0);
}

int gpu_device_count(void) {
    uint32_t count = 0;
    ZE(zeDeviceGet(driver, &count, NULL));
    return (int)count;
}

// Sets `device` up. Its first group that computes is the one to use.
static void open_device(ze_context_handle_t context, ze_device_handle_t handle) {
    *device = (Device){.context = context, .handle = handle, .group_count = MAX_GROUPS};
    for (int i = 0; i < MAX_GROUPS; i++)
        device->groups[i].stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES;
    ZE(zeDeviceGetCommandQueueGroupProperties(handle, &device->group_count, device->groups));
    while (!computes(device->compute_group)) CHECK(++device->compute_group < device->group_count);
    device->default_stream = stream_on(0);
    if (module_name) device->module = load_module(module_name, "-ze-take-global-address");
}

void gpu_select(int ordinal) {
    CHECK(ordinal < MAX_DEVICES);
    device = &devices[ordinal];
    if (device->handle) return;
    ze_device_handle_t handles[MAX_DEVICES];
    uint32_t count = (uint32_t)ordinal + 1;
    ZE(zeDeviceGet(driver, &count, handles));
    CHECK((uint32_t)ordinal < count);
    open_device(devices[0].context, handles[ordinal]);
}

void open_context(void) {
    static int opened;
    ze_device_handle_t handle = device->handle;
    CHECK(opened < MAX_CONTEXTS);
    device = &devices[MAX_DEVICES + opened++];
    open_device(new_context(), handle);
}

void destroy_context(void) {
    for (Kernel *kernel = kernels[device - devices]; kernel->name; kernel++)
        ZE(zeKernelDestroy(kernel->handle));
    ZE(zeCommandListDestroy(device->default_stream->list));
    ZE(zeModuleDestroy(device->module));
    ZE(zeContextDestroy(device->context));
}

static const ze_device_mem_alloc_desc_t on_device = {.stype =
                                                         ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};
static const ze_host_mem_alloc_desc_t on_host = {.stype = ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};

int gpu_try_alloc(void **buffer, size_t bytes) {
    return MAY_FAIL(
        zeMemAllocDevice(device->context, &on_device, bytes, 0, device->handle, buffer));
}

static ze_result_t free_by(ze_driver_memory_free_policy_ext_flags_t policy, void *buffer) {
    ze_memory_free_ext_desc_t how = {.stype = ZE_STRUCTURE_TYPE_MEMORY_FREE_EXT_DESC,
                                     .freePolicy = policy};
    ze_result_t result = MAY_FAIL(zeMemFreeExt(device->context, &how, buffer));
    if (result != ZE_RESULT_ERROR_UNSUPPORTED_FEATURE) return result;
    return MAY_FAIL(zeMemFree(device->context, buffer));
}

int gpu_try_free(void *buffer) {
    return free_by(ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_BLOCKING_FREE, buffer);
}

void *gpu_alloc(size_t bytes) {
    void *buffer;
    ZE(gpu_try_alloc(&buffer, bytes));
    return buffer;
}

void gpu_free(void *buffer) { ZE(gpu_try_free(buffer)); }

void *gpu_alloc_managed(size_t bytes) {
    void *buffer;
    ZE(zeMemAllocShared(device->context, &on_device, &on_host, bytes, 0, device->handle, &buffer));
    return buffer;
}

void *gpu_alloc_pinned(size_t bytes) {
    void *buffer;
    ZE(zeMemAllocHost(device->context, &on_host, bytes, 0, &buffer));
    return buffer;
}

void gpu_free_pinned(void *buffer) { ZE(zeMemFree(device->context, buffer)); }

// Level Zero has no ordered allocation. One with a flag stands in, since the arena serves neither.
void *gpu_alloc_ordered(size_t bytes, GpuStream stream) {
    ze_device_mem_alloc_desc_t cached = on_device;
    void *buffer;
    (void)stream;
    cached.flags = ZE_DEVICE_MEM_ALLOC_FLAG_BIAS_CACHED;
    ZE(zeMemAllocDevice(device->context, &cached, bytes, 0, device->handle, &buffer));
    return buffer;
}

void gpu_free_ordered(void *buffer, GpuStream stream) {
    // A graph needs the memory each time it runs.
    if (stream && stream->building_graph) return;
    ZE(free_by(ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_DEFER_FREE, buffer));
}

void *gpu_global(const char *name) {
    void *address;
    ZE(zeModuleGetGlobalPointer(device->module, name, NULL, &address));
    return address;
}

void gpu_write(void *to, const void *from, size_t bytes) {
    gpu_queue_write(to, from, bytes, NULL);
    gpu_wait(NULL);
}

void gpu_read(void *to, const void *from, size_t bytes) { gpu_write(to, from, bytes); }

void gpu_fill(void *to, unsigned char byte, size_t bytes) {
    GpuStream stream = NULL;
    ZE(APPEND(stream, zeCommandListAppendMemoryFill(list, to, &byte, 1, bytes, NULL, 0, NULL)));
    gpu_wait(stream);
}

// Lists on one engine run in turn, so consecutive streams get different ones.
GpuStream gpu_stream(void) {
    static atomic_uint made;
    return stream_on(++made);
}

void gpu_needs_concurrency(void) { needs_engines(2); }

void gpu_queue_write(void *to, const void *pinned, size_t bytes, GpuStream stream) {
    ZE(APPEND(stream, zeCommandListAppendMemoryCopy(list, to, pinned, bytes, NULL, 0, NULL)));
}

void gpu_order(GpuStream waiter, GpuStream awaited) {
    ze_event_handle_t event = new_event();
    ZE(APPEND(awaited, zeCommandListAppendSignalEvent(list, event)));
    ZE(APPEND(waiter, zeCommandListAppendWaitOnEvents(list, 1, &event)));
}

int gpu_try_wait(GpuStream stream) {
    ze_event_pool_handle_t pool;
    ze_event_handle_t done;
    if (!stream) stream = device->default_stream;
    TRY(create_event(&pool, &done));
    pthread_mutex_lock(&stream->appending);
    ze_result_t appended = zeCommandListAppendBarrier(stream->list, done, 0, NULL);
    pthread_mutex_unlock(&stream->appending);
    TRY(appended);
    TRY(zeEventHostSynchronize(done, FOR_EVER));
    TRY(zeEventDestroy(done));
    return zeEventPoolDestroy(pool);
}

void gpu_wait(GpuStream stream) { ZE(gpu_try_wait(stream)); }

static ze_result_t find_kernel(const char *name, ze_kernel_handle_t *kernel) {
    Kernel *known = kernels[device - devices], *entry = known;
    while (entry->name && strcmp(entry->name, name) != 0) entry++;
    CHECK(entry < known + MAX_KERNELS);
    if (!entry->name) {
        ze_kernel_desc_t named = {.stype = ZE_STRUCTURE_TYPE_KERNEL_DESC, .pKernelName = name};
        TRY(zeKernelCreate(device->module, &named, &entry->handle));
        TRY(zeKernelSetIndirectAccess(entry->handle, ZE_KERNEL_INDIRECT_ACCESS_FLAG_HOST |
                                                         ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE |
                                                         ZE_KERNEL_INDIRECT_ACCESS_FLAG_SHARED));
        entry->name = name;
    }
    *kernel = entry->handle;
    return ZE_RESULT_SUCCESS;
}

int gpu_try_launch(const char *name, GpuShape shape, const GpuArgument *arguments) {
    ze_kernel_handle_t kernel;
    ze_group_count_t grid = {shape.grid[0], shape.grid[1], shape.grid[2]};
    uint32_t index = 0;
    TRY(find_kernel(name, &kernel));
    TRY(MAY_FAIL(zeKernelSetGroupSize(kernel, shape.block[0], shape.block[1], shape.block[2])));
    for (; arguments[index].value; index++)
        TRY(zeKernelSetArgumentValue(kernel, index, arguments[index].size, arguments[index].value));
    if (shape.shared_bytes) TRY(zeKernelSetArgumentValue(kernel, index, shape.shared_bytes, NULL));
    return APPEND(shape.stream,
                  zeCommandListAppendLaunchKernel(list, kernel, &grid, NULL, 0, NULL));
}

void gpu_launch(const char *kernel, GpuShape shape, const GpuArgument *arguments) {
    ZE(gpu_try_launch(kernel, shape, arguments));
}

void gpu_graph_begin(GpuStream stream) {
    LATER(zeCommandListBeginGraphCaptureExt, stream->list, NULL);
    stream->building_graph = 1;
}

GpuGraph gpu_graph_end(GpuStream stream) {
    ze_graph_handle_t graph;
    ze_executable_graph_handle_t executable;
    stream->building_graph = 0;
    LATER(zeCommandListEndGraphCaptureExt, stream->list, NULL, &graph);
    LATER(zeGraphInstantiateExt, graph, NULL, &executable);
    return (GpuGraph)executable;
}

void gpu_graph_launch(GpuGraph graph, GpuStream stream) {
    ze_executable_graph_handle_t executable = (ze_executable_graph_handle_t)graph;
    ZE(APPEND(stream, LATER(zeCommandListAppendGraphExt, list, executable, NULL, NULL, 0, NULL)));
}

int gpu_graphs_hold_launches(void) { return 1; }

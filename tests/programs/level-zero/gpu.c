// Implements gpu.h and driver.h on immediate lists, through the loader's linked symbols.
//
// All but graphs is in version 1.5 of the API. That has no in-order lists, so a barrier follows
// each command.
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "driver.h"

enum { MAX_DEVICES = 2, MAX_GROUPS = 8, MAX_KERNELS = 16 };

struct OpaqueStream {
    ze_command_list_handle_t list;
    // One thread at a time may append to a list.
    pthread_mutex_t appending;
    int building_graph;
};

typedef struct {
    ze_device_handle_t handle;
    ze_module_handle_t module;
    GpuStream default_stream;
    unsigned compute_group, engines;
} Device;

static const char *module_name;
static ze_driver_handle_t driver;
static ze_context_handle_t context;
static Device devices[MAX_DEVICES];
static _Thread_local Device *device = devices;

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

ze_context_handle_t current_context(void) { return context; }

ze_device_handle_t current_device(void) { return device->handle; }

ze_module_handle_t current_module(void) { return device->module; }

ze_command_list_handle_t list_of(GpuStream stream) {
    return (stream ? stream : device->default_stream)->list;
}

ze_command_queue_desc_t compute_engine(unsigned index) {
    return (ze_command_queue_desc_t){.stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
                                     .ordinal = device->compute_group,
                                     .index = index % device->engines,
                                     .mode = ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS};
}

static GpuStream stream_on(unsigned engine) {
    GpuStream stream = calloc(1, sizeof *stream);
    ze_command_queue_desc_t queue = compute_engine(engine);
    CHECK(stream && pthread_mutex_init(&stream->appending, NULL) == 0);
    ZE(zeCommandListCreateImmediate(context, device->handle, &queue, &stream->list));
    return stream;
}

static ze_result_t create_event(ze_event_pool_handle_t *pool, ze_event_handle_t *event) {
    ze_event_pool_desc_t one = {.stype = ZE_STRUCTURE_TYPE_EVENT_POOL_DESC,
                                .flags = ZE_EVENT_POOL_FLAG_HOST_VISIBLE,
                                .count = 1};
    ze_event_desc_t first = {.stype = ZE_STRUCTURE_TYPE_EVENT_DESC,
                             .signal = ZE_EVENT_SCOPE_FLAG_HOST,
                             .wait = ZE_EVENT_SCOPE_FLAG_HOST};
    TRY(zeEventPoolCreate(context, &one, 1, &device->handle, pool));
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
    ZE(zeModuleCreate(context, device->handle, &image, &module, NULL));
    return module;
}

void gpu_open(const char *module) {
    ze_context_desc_t plain = {.stype = ZE_STRUCTURE_TYPE_CONTEXT_DESC};
    uint32_t one = 1;
    module_name = module;
    ZE(zeInit(ZE_INIT_FLAG_GPU_ONLY));
    ZE(zeDriverGet(&one, &driver));
    ZE(zeContextCreate(driver, &plain, &context));
    gpu_select(0);
}

int gpu_device_count(void) {
    uint32_t count = 0;
    ZE(zeDeviceGet(driver, &count, NULL));
    return (int)count;
}

static void find_compute_group(void) {
    ze_command_queue_group_properties_t groups[MAX_GROUPS] = {
        [0 ... MAX_GROUPS - 1] = {.stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES}};
    uint32_t count = MAX_GROUPS, group = 0;
    ZE(zeDeviceGetCommandQueueGroupProperties(device->handle, &count, groups));
    while (!(groups[group].flags & ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE))
        CHECK(++group < count);
    device->compute_group = group;
    device->engines = groups[group].numQueues;
}

void gpu_select(int ordinal) {
    CHECK(ordinal < MAX_DEVICES);
    device = &devices[ordinal];
    if (device->handle) return;
    ze_device_handle_t handles[MAX_DEVICES];
    uint32_t count = (uint32_t)ordinal + 1;
    ZE(zeDeviceGet(driver, &count, handles));
    CHECK((uint32_t)ordinal < count);
    device->handle = handles[ordinal];
    find_compute_group();
    device->default_stream = stream_on(0);
    if (module_name) device->module = load_module(module_name, "-ze-take-global-address");
}

static const ze_device_mem_alloc_desc_t on_device = {.stype =
                                                         ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};
static const ze_host_mem_alloc_desc_t on_host = {.stype = ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};

int gpu_try_alloc(void **buffer, size_t bytes) {
    return MAY_FAIL(zeMemAllocDevice(context, &on_device, bytes, 0, device->handle, buffer));
}

static ze_result_t free_by(ze_driver_memory_free_policy_ext_flags_t policy, void *buffer) {
    ze_memory_free_ext_desc_t how = {.stype = ZE_STRUCTURE_TYPE_MEMORY_FREE_EXT_DESC,
                                     .freePolicy = policy};
    ze_result_t result = MAY_FAIL(zeMemFreeExt(context, &how, buffer));
    if (result != ZE_RESULT_ERROR_UNSUPPORTED_FEATURE) return result;
    return MAY_FAIL(zeMemFree(context, buffer));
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
    ZE(zeMemAllocShared(context, &on_device, &on_host, bytes, 0, device->handle, &buffer));
    return buffer;
}

void *gpu_alloc_pinned(size_t bytes) {
    void *buffer;
    ZE(zeMemAllocHost(context, &on_host, bytes, 0, &buffer));
    return buffer;
}

void gpu_free_pinned(void *buffer) { ZE(zeMemFree(context, buffer)); }

// Level Zero has no ordered allocation. One with a flag stands in, since the arena serves neither.
void *gpu_alloc_ordered(size_t bytes, GpuStream stream) {
    ze_device_mem_alloc_desc_t cached = on_device;
    void *buffer;
    (void)stream;
    cached.flags = ZE_DEVICE_MEM_ALLOC_FLAG_BIAS_CACHED;
    ZE(zeMemAllocDevice(context, &cached, bytes, 0, device->handle, &buffer));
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

// A kernel's handle holds its arguments, so each thread has its own.
static ze_result_t find_kernel(const char *name, ze_kernel_handle_t *kernel) {
    static _Thread_local struct {
        const char *name;
        ze_kernel_handle_t handle;
    } known[MAX_DEVICES][MAX_KERNELS];
    __auto_type entry = known[device - devices];
    for (int i = 1; entry->name && strcmp(entry->name, name) != 0; entry++)
        CHECK(i++ < MAX_KERNELS);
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

// Calls a function that an old loader lacks.
#define LATER(name, ...)                                                                           \
    ({                                                                                             \
        typeof(name) *found = dlsym(RTLD_DEFAULT, #name);                                          \
        check_result(found ? found(__VA_ARGS__) : ZE_RESULT_ERROR_UNSUPPORTED_FEATURE, #name);     \
        ZE_RESULT_SUCCESS;                                                                         \
    })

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

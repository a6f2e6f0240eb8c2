// The reproducer's device, on Level Zero's loader.
#include <stdio.h>
#include <string.h>

#include "level_zero_api.h"
#include "repro.h"

enum { MOST = 64, LARGE_PAGE = 2 << 20 };

static ze_device_handle_t device;
static ze_context_handle_t context;
// Every command goes through this list, signals this event, and is waited for.
static ze_command_list_handle_t list;
static ze_event_handle_t done;
static size_t granule;
// The kernel's comes first.
static LIST(ze_module_handle_t) modules;
static ze_kernel_handle_t kernel;

void gpu_check(const char *call, int status) {
    if (status) stop(CANNOT_RUN, "%s failed: error %#x", call, status);
}

static bool is_cooperative(void) {
    const Attribute *cooperative = attribute("launch.cooperative");
    return cooperative && value(cooperative, 0);
}

// Finds one among the GPUs of all drivers, and gives its driver.
static ze_driver_handle_t find_device(unsigned ordinal) {
    static ze_driver_handle_t drivers[MOST];
    static ze_device_handle_t devices[MOST];
    uint32_t driver_count = MOST, seen = 0;
    MUST(zeDriverGet, &driver_count, drivers);
    for (uint32_t index = 0; index < driver_count; index++) {
        uint32_t count = MOST;
        MUST(zeDeviceGet, drivers[index], &count, devices);
        for (uint32_t next = 0; next < count; next++) {
            static ze_device_properties_t about = {.stype = ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES};
            static ze_driver_properties_t driver = {.stype = ZE_STRUCTURE_TYPE_DRIVER_PROPERTIES};
            MUST(zeDeviceGetProperties, device = devices[next], &about);
            if (about.type != ZE_DEVICE_TYPE_GPU || seen++ != ordinal) continue;
            MUST(zeDriverGetProperties, drivers[index], &driver);
            uint32_t version = driver.driverVersion;
            say("running on: %s, driver %u.%u.%u", about.name, version >> 24, version >> 16 & 0xff,
                version & 0xffff);
            return drivers[index];
        }
    }
    stop(CANNOT_RUN, "there is no Level Zero device %u", ordinal);
}

static uint32_t find_engine(void) {
    static ze_command_queue_group_properties_t groups[MOST];
    uint32_t count = MOST, needed = ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE;
    if (is_cooperative()) needed |= ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COOPERATIVE_KERNELS;
    for (uint32_t i = 0; i < MOST; i++)
        groups[i].stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES;
    MUST(zeDeviceGetCommandQueueGroupProperties, device, &count, groups);
    for (uint32_t i = 0; i < count; i++)
        if ((groups[i].flags & needed) == needed) return i;
    stop(CANNOT_RUN, "no engine of the device can run the kernel");
}

void gpu_open(unsigned ordinal) {
    open_driver("Level Zero loader",
                (const char *[]){"libze_loader.so.1", "libze_loader.so", NULL});
    if (TRY(zeInit, ZE_INIT_FLAG_GPU_ONLY))
        stop(CANNOT_RUN, "no Level Zero driver finds a GPU here");
    ze_context_desc_t plain = {.stype = ZE_STRUCTURE_TYPE_CONTEXT_DESC};
    MUST(zeContextCreate, find_device(ordinal), &plain, &context);

    ze_command_queue_desc_t queue = {.stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
                                     .ordinal = find_engine(),
                                     .mode = ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS};
    ze_event_pool_desc_t one_event = {.stype = ZE_STRUCTURE_TYPE_EVENT_POOL_DESC,
                                      .flags = ZE_EVENT_POOL_FLAG_HOST_VISIBLE,
                                      .count = 1};
    ze_event_desc_t event = {.stype = ZE_STRUCTURE_TYPE_EVENT_DESC,
                             .signal = ZE_EVENT_SCOPE_FLAG_HOST,
                             .wait = ZE_EVENT_SCOPE_FLAG_HOST};
    ze_event_pool_handle_t pool;
    MUST(zeCommandListCreateImmediate, context, device, &queue, &list);
    MUST(zeEventPoolCreate, context, &one_event, 1, &device, &pool);
    MUST(zeEventCreate, pool, &event, &done);

    // Old drivers tell the page size and can do no more.
    size_t page;
    void *trial;
    if (TRY(zeVirtualMemQueryPageSize, context, device, LARGE_PAGE, &page)) return;
    page = MAX(page, LARGE_PAGE);
    if (!TRY(zeVirtualMemReserve, context, NULL, page, &trial) &&
        !TRY(zeVirtualMemFree, context, trial, page))
        granule = page;
}

uint64_t gpu_granule(void) { return granule; }
uint64_t gpu_largest_mapping(void) { return UINT64_MAX; }

// The address is only a hint, and the driver's own device memory lies above all that it can give.
bool gpu_reserve(uint64_t start, uint64_t size) {
    void *got;
    if (start >> 47 || (start + size - 1) >> 47) return false;
    if (TRY(zeVirtualMemReserve, context, (void *)start, size, &got)) return false;
    if (got != (void *)start) MUST(zeVirtualMemFree, context, got, size);
    return got == (void *)start;
}

void gpu_map(uint64_t start, uint64_t size) {
    ze_physical_mem_desc_t wanted = {.stype = ZE_STRUCTURE_TYPE_PHYSICAL_MEM_DESC, .size = size};
    ze_physical_mem_handle_t memory;
    MUST(zePhysicalMemCreate, context, device, &wanted, &memory);
    MUST(zeVirtualMemMap, context, (void *)start, size, memory, 0,
         ZE_MEMORY_ACCESS_ATTRIBUTE_READWRITE);
}

// It is made resident, as the kernel may reach it only through a pointer in other memory.
uint64_t gpu_allocate(uint64_t size) {
    ze_device_mem_alloc_desc_t plain = {.stype = ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};
    void *start;
    MUST(zeMemAllocDevice, context, &plain, size, 0, device, &start);
    MUST(zeContextMakeMemoryResident, context, device, start, size);
    return (uint64_t)start;
}

// A kernel that faults never signals, so the device's status is asked too.
static int wait_until_done(void) {
    int status;
    while ((status = TRY(zeEventHostSynchronize, done, 10 * 1000 * 1000)) == ZE_RESULT_NOT_READY)
        if (TRY(zeDeviceGetStatus, device) == ZE_RESULT_ERROR_DEVICE_LOST)
            return ZE_RESULT_ERROR_DEVICE_LOST;
    return status ? status : (int)TRY(zeEventHostReset, done);
}

void gpu_fill(uint64_t start, uint8_t byte, uint64_t size) {
    MUST(zeCommandListAppendMemoryFill, list, (void *)start, &byte, 1, size, done, 0, NULL);
    gpu_check("a fill", wait_until_done());
}

void gpu_read(void *to, uint64_t from, size_t size) {
    MUST(zeCommandListAppendMemoryCopy, list, to, (void *)from, size, done, 0, NULL);
    gpu_check("a copy", wait_until_done());
}

void gpu_write(uint64_t to, const void *from, size_t size) {
    gpu_read((void *)to, (uint64_t)from, size);
}

static void check_build(const char *call, int status, ze_module_build_log_handle_t log) {
    if (!status) return;
    size_t size = 0;
    if (log) TRY(zeModuleBuildLogGetString, log, &size, NULL);
    char *text = allocate(size, 1);
    if (log) TRY(zeModuleBuildLogGetString, log, &size, text);
    stop(CANNOT_RUN, "%s failed: error %#x %s", call, status, text);
}

// The specialization constants of an image: the options named "part.constant" after its own.
static const ze_module_constants_t *constants_of(const Attribute *part) {
    const Attribute *end = launch.options.items + launch.options.count;
    uint32_t *ids = allocate(end - part, sizeof *ids), count = 0;
    const void **values = allocate(end - part, sizeof *values);
    for (; ++part < end && strcmp(part->name, "part"); count++) {
        int64_t *bits = allocate(1, sizeof *bits);
        ids[count] = value(part, 0);
        *bits = value(part, 1);
        values[count] = bits;
    }
    ze_module_constants_t *constants = allocate(1, sizeof *constants);
    *constants = (ze_module_constants_t){count, ids, values};
    return count ? constants : NULL;
}

static void build(const Attribute **parts, const File *images, uint32_t count) {
    size_t *sizes = allocate(count, sizeof *sizes);
    const uint8_t **inputs = allocate(count, sizeof *inputs);
    const char **flags = allocate(count, sizeof *flags);
    const ze_module_constants_t **constants = allocate(count, sizeof *constants);
    for (uint32_t i = 0; i < count; i++) {
        sizes[i] = images[i].size;
        inputs[i] = read_file(&images[i]);
        flags[i] = parts[i]->text ? parts[i]->text : "";
        constants[i] = constants_of(parts[i]);
    }
    ze_module_program_exp_desc_t several = {
        ZE_STRUCTURE_TYPE_MODULE_PROGRAM_EXP_DESC, NULL, count, sizes, inputs, flags, constants};
    ze_module_desc_t first = {ZE_STRUCTURE_TYPE_MODULE_DESC,
                              count > 1 ? &several : NULL,
                              value(*parts, 1),
                              *sizes,
                              *inputs,
                              *flags,
                              *constants};
    ze_module_build_log_handle_t log = NULL;
    int status =
        TRY(zeModuleCreate, context, device, &first, &modules.items[modules.count++], &log);
    check_build("zeModuleCreate", status, log);
}

// Each image has an option named "part", with the number of its module, its format and its flags.
void gpu_load(void) {
    size_t count = 0;
    const Attribute **parts = allocate(launch.options.count, sizeof *parts);
    modules.items = allocate(launch.options.count, sizeof *modules.items);
    EACH(option, launch.options)
        if (!strcmp(option->name, "part")) parts[count++] = option;
    if (count != launch.images.count) stop(BAD_INPUT, "the images do not match their options");
    for (size_t first = 0, end = 1; first < count; end++) {
        if (end < count && value(parts[end], 0) == value(parts[first], 0)) continue;
        build(parts + first, launch.images.items + first, end - first);
        first = end;
    }
    ze_module_build_log_handle_t log = NULL;
    int status =
        modules.count > 1 ? TRY(zeModuleDynamicLink, modules.count, modules.items, &log) : 0;
    check_build("zeModuleDynamicLink", status, log);
    ze_kernel_desc_t named = {.stype = ZE_STRUCTURE_TYPE_KERNEL_DESC, .pKernelName = launch.kernel};
    MUST(zeKernelCreate, *modules.items, &named, &kernel);
}

uint64_t gpu_global(const Region *global, size_t *size) {
    void *start;
    EACH(module, modules)
        if (!TRY(zeModuleGetGlobalPointer, *module, global->symbol, size, &start))
            return (uint64_t)start;
    stop(CANNOT_RUN, "the image, as loaded here, lacks %s", global->label);
}

static bool lists(const Attribute *indices, int64_t index) {
    if (indices)
        EACH(listed, indices->values)
            if (*listed == index) return true;
    return false;
}

// The bytes of an argument that is local memory, or that was given no value, are its size.
static void set_arguments(void) {
    void **values = argument_values();
    for (uint32_t index = 0; index < launch.arguments.count; index++) {
        size_t size = launch.arguments.items[index].size;
        bool empty =
            lists(attribute("arguments.local"), index) || lists(attribute("arguments.null"), index);
        if (empty) memcpy(&size, values[index], MIN(size, sizeof size));
        MUST(zeKernelSetArgumentValue, kernel, index, size, empty ? NULL : values[index]);
    }
}

// The driver checks few of these, and a GPU would run something else.
static void set_shape(const unsigned *grid, const unsigned *block) {
    static ze_device_compute_properties_t most = {.stype =
                                                      ZE_STRUCTURE_TYPE_DEVICE_COMPUTE_PROPERTIES};
    uint32_t at_once = UINT32_MAX;
    MUST(zeDeviceGetComputeProperties, device, &most);
    if ((double)block[0] * block[1] * block[2] > most.maxTotalGroupSize ||
        block[0] > most.maxGroupSizeX || block[1] > most.maxGroupSizeY ||
        block[2] > most.maxGroupSizeZ || grid[0] > most.maxGroupCountX ||
        grid[1] > most.maxGroupCountY || grid[2] > most.maxGroupCountZ ||
        launch.shared_bytes > most.maxSharedLocalMemory)
        stop(CANNOT_RUN, "the device refuses the launch: its shape is too large");
    MUST(zeKernelSetGroupSize, kernel, block[0], block[1], block[2]);
    if (!is_cooperative()) return;
    MUST(zeKernelSuggestMaxCooperativeGroupCount, kernel, &at_once);
    if ((double)grid[0] * grid[1] * grid[2] > at_once)
        stop(CANNOT_RUN, "the device refuses the launch: at most %u such blocks can run at once",
             at_once);
}

const char *gpu_launch(void) {
    const Attribute *indirect = attribute("kernel.indirect_access"),
                    *cache = attribute("kernel.cache_config"),
                    *offset = attribute("launch.global_offset");
    set_arguments();
    set_shape(launch.grid, launch.block);
    if (indirect) MUST(zeKernelSetIndirectAccess, kernel, value(indirect, 0));
    if (cache) MUST(zeKernelSetCacheConfig, kernel, value(cache, 0));
    if (offset)
        MUST(zeKernelSetGlobalOffsetExp, kernel, value(offset, 0), value(offset, 1),
             value(offset, 2));
    ze_group_count_t groups = {launch.grid[0], launch.grid[1], launch.grid[2]};
    if (is_cooperative())
        MUST(zeCommandListAppendLaunchCooperativeKernel, list, kernel, &groups, done, 0, NULL);
    else MUST(zeCommandListAppendLaunchKernel, list, kernel, &groups, done, 0, NULL);
    int status = wait_until_done();
    if (status == ZE_RESULT_ERROR_DEVICE_LOST) return "ZE_RESULT_ERROR_DEVICE_LOST";
    gpu_check("the wait for the kernel", status);
    return NULL;
}

// Numbers an array through functions that are not linked, but found at run time.
#include <dlfcn.h>
#include <level_zero/ze_ddi.h>

#include "results.h"

static void *library;
// Where it is set, this driver is asked for each function first.
static ze_driver_handle_t resolver;
// Where it is set, the launch goes through this.
static ze_pfnCommandListAppendLaunchKernel_t launch;

static void open_library(const char *file) {
    if (!(library = dlopen(file, RTLD_NOW))) fail("%s", dlerror());
}

static void *find(const char *name) {
    typeof(zeDriverGetExtensionFunctionAddress) *ask =
        dlsym(library, "zeDriverGetExtensionFunctionAddress");
    void *function;
    if (resolver && ask(resolver, name, &function) == ZE_RESULT_SUCCESS) {
        printf("resolved %s\n", name);
        return function;
    }
    if (!(function = dlsym(library, name))) fail("%s was not found", name);
    return function;
}

#define CALL(name, ...) check_result(((typeof(&name))find(#name))(__VA_ARGS__), #name)

static void number_on(ze_driver_handle_t driver, long first) {
    ze_context_desc_t plain = {.stype = ZE_STRUCTURE_TYPE_CONTEXT_DESC};
    ze_command_queue_desc_t engine = {.stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
                                      .mode = ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS};
    ze_device_mem_alloc_desc_t memory = {.stype = ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};
    ze_module_desc_t image = {.stype = ZE_STRUCTURE_TYPE_MODULE_DESC};
    ze_kernel_desc_t named = {.stype = ZE_STRUCTURE_TYPE_KERNEL_DESC, .pKernelName = "number"};
    ze_device_handle_t device;
    ze_context_handle_t context;
    ze_command_list_handle_t list;
    ze_module_handle_t module;
    ze_kernel_handle_t kernel;
    void *data;
    long values[COUNT];
    unsigned count = COUNT;
    make_line(values, 20, 0);
    image.pInputModule = (uint8_t *)read_file(image_path("arrays.spv"), &image.inputSize);
    CALL(zeDeviceGet, driver, &(uint32_t){1}, &device);
    CALL(zeContextCreate, driver, &plain, &context);
    CALL(zeCommandListCreateImmediate, context, device, &engine, &list);
    CALL(zeModuleCreate, context, device, &image, &module, NULL);
    CALL(zeKernelCreate, module, &named, &kernel);
    CALL(zeMemAllocDevice, context, &memory, BYTES, 0, device, &data);
    CALL(zeCommandListAppendMemoryCopy, list, data, values, BYTES, NULL, 0, NULL);
    CALL(zeKernelSetGroupSize, kernel, 128, 1, 1);
    CALL(zeKernelSetArgumentValue, kernel, 0, sizeof data, &data);
    CALL(zeKernelSetArgumentValue, kernel, 1, sizeof first, &first);
    CALL(zeKernelSetArgumentValue, kernel, 2, sizeof count, &count);
    typeof(launch) chosen = launch ? launch : find("zeCommandListAppendLaunchKernel");
    ZE(chosen(list, kernel, &(ze_group_count_t){8, 1, 1}, NULL, 0, NULL));
    CALL(zeCommandListAppendMemoryCopy, list, values, data, BYTES, NULL, 0, NULL);
    CALL(zeMemFree, context, data);
    check_line(values, first, 1);
}

static ze_driver_handle_t first_driver(void) {
    ze_driver_handle_t driver;
    CALL(zeInit, ZE_INIT_FLAG_GPU_ONLY);
    CALL(zeDriverGet, &(uint32_t){1}, &driver);
    return driver;
}

// dlsym FILE
static void by_dlsym(void) {
    open_library(word(0));
    number_on(first_driver(), 10);
}

static void by_resolver(void) {
    open_library("libze_loader.so.1");
    number_on(resolver = first_driver(), 10);
}

// The drivers come from the newer way to start.
static void two_drivers(void) {
    ze_init_driver_type_desc_t gpus = {ZE_STRUCTURE_TYPE_INIT_DRIVER_TYPE_DESC, NULL,
                                       ZE_INIT_DRIVER_TYPE_FLAG_GPU};
    ze_driver_handle_t drivers[2];
    uint32_t count = LENGTH(drivers);
    open_library("libze_loader.so.1");
    CALL(zeInitDrivers, &count, drivers, &gpus);
    CHECK(count == 2);
    // Without this flag the loader wraps handles, which not every runtime survives.
    ze_driver_ddi_handles_ext_properties_t handles = {
        .stype = ZE_STRUCTURE_TYPE_DRIVER_DDI_HANDLES_EXT_PROPERTIES};
    ze_driver_properties_t properties = {.stype = ZE_STRUCTURE_TYPE_DRIVER_PROPERTIES,
                                         .pNext = &handles};
    CALL(zeDriverGetProperties, drivers[0], &properties);
    printf("tables in handles: %u\n", handles.flags);
    number_on(drivers[0], 10);
    number_on(drivers[1], 30);
}

// short-table FILE: asks a driver for its table as a loader of version 1.5 does.
static void by_short_table(void) {
    ze_command_list_dditable_t table, canary;
    size_t end = offsetof(ze_command_list_dditable_t, pfnHostSynchronize);
    memset(&canary, 0x5a, sizeof canary);
    table = canary;
    memset(&table, 0, end);
    open_library(word(0));
    CALL(zeGetCommandListProcAddrTable, ZE_API_VERSION_1_5, &table);
    CHECK(memcmp((char *)&table + end, &canary, sizeof table - end) == 0);
    CHECK((launch = table.pfnAppendLaunchKernel));
    number_on(first_driver(), 10);
}

// Asks for calls that only some loaders have, or none.
static void probe(void) {
    const char *names[] = {"zeCommandListAppendLaunchKernel", "zeInitDrivers",
                           "zeCommandListAppendLaunchKernelWithArguments",
                           "zeCommandListAppendGraphExt", "zeNoSuchCall"};
    CHECK((library = dlopen("libze_loader.so.1", RTLD_NOW | RTLD_GLOBAL)));
    for (size_t i = 0; i < LENGTH(names); i++) {
        printf("%s: %s, ", names[i], dlsym(library, names[i]) ? "found" : "missing");
        printf("%s by default\n", dlsym(RTLD_DEFAULT, names[i]) ? "found" : "missing");
    }
}

SCENARIOS({"dlsym", by_dlsym}, {"resolver", by_resolver}, {"two-drivers", two_drivers},
          {"short-table", by_short_table}, {"probe", probe})

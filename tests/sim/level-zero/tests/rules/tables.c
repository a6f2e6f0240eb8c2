// Scenes about what the driver says of itself, checked against the real headers.
#include "props.h"

SCENE(properties_lie_where_the_headers_say) {
    ze_device_ip_version_ext_t *ip = DESC(device_ip_version_ext, DEVICE_IP_VERSION_EXT);
    ze_device_properties_t *general = DESC(device_properties, DEVICE_PROPERTIES_1_2, .pNext = ip);
    OK(zeDeviceGetProperties(device, general));
    CHECK(general->type == ZE_DEVICE_TYPE_GPU && general->timerResolution == 1000000000 &&
          general->pNext == ip);
    CHECK(strcmp(general->name, "Simulated Level Zero device") == 0 && ip->ipVersion >> 22 == 12);

    ze_device_compute_properties_t *compute =
        DESC(device_compute_properties, DEVICE_COMPUTE_PROPERTIES);
    OK(zeDeviceGetComputeProperties(device, compute));
    CHECK(compute->maxGroupSizeZ == 1024 && compute->maxSharedLocalMemory == 64 * KIB &&
          compute->subGroupSizes[1] == 32);

    ze_device_memory_properties_t *memory =
        DESC(device_memory_properties, DEVICE_MEMORY_PROPERTIES);
    OK(zeDeviceGetMemoryProperties(device, &(uint32_t){1}, memory));
    CHECK(memory->totalSize == 8192 * MIB);

    ze_kernel_properties_t *kernel = DESC(kernel_properties, KERNEL_PROPERTIES);
    OK(zeKernelGetProperties(new_kernel(NULL, "eight", NULL, 0), kernel));
    CHECK(kernel->numKernelArgs == 2 && kernel->requiredGroupSizeX == 8 &&
          kernel->localMemSize == 0);

    const char *name;
    uint32_t count = 0;
    ze_module_handle_t module = new_module("importer.spv", NULL);
    OK(zeModuleGetKernelNames(module, &count, NULL));
    OK(zeModuleGetKernelNames(module, &count, &name));
    CHECK(count == 1 && strcmp(name, "use") == 0);

    ze_context_handle_t shared = zeDriverGetDefaultContext(driver);
    CHECK(shared && shared != context && shared == zeDriverGetDefaultContext(driver));
}

SCENE(queue_groups) {
    ze_command_queue_group_properties_t groups[4];
    uint32_t count = 4;
    for (int i = 0; i < 4; i++)
        groups[i] = *DESC(command_queue_group_properties, COMMAND_QUEUE_GROUP_PROPERTIES);
    OK(zeDeviceGetCommandQueueGroupProperties(device, &count, groups));
    for (uint32_t i = 0; i < count; i++)
        printf("%u %s;", groups[i].numQueues,
               groups[i].flags & ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE ? "compute" : "copy");
}

// Prints how many slots of the lists' table a caller of 1.5, 1.17 and 1.99 gets.
SCENE(table_lengths) {
    void *library = dlopen(getenv("ZE_ENABLE_ALT_DRIVERS"), RTLD_LAZY | RTLD_NOLOAD);
    ze_pfnGetCommandListProcAddrTable_t get = dlsym(library, "zeGetCommandListProcAddrTable");
    for (const int *minor = (int[]){5, 17, 99, 0}; *minor; minor++) {
        union {
            ze_command_list_dditable_t table;
            void *slots[100];
        } room = {.slots = {0}};
        int length = 100;
        OK(get(ZE_MAKE_VERSION(1, *minor), &room.table));
        CHECK(room.table.pfnAppendLaunchKernel ==
              dlsym(library, "zeCommandListAppendLaunchKernel"));
        while (!room.slots[length - 1]) length--;
        printf("%d ", length);
    }
    printf("of %zu", sizeof(ze_command_list_dditable_t) / sizeof(void *));
}

SCENE(a_few_calls_are_found_by_name) {
    ze_result_t (*argument_size)(ze_kernel_handle_t, uint32_t, uint32_t *);
    uint32_t size;
    void *function;
    OK(zeDriverGetExtensionFunctionAddress(driver, "zexKernelGetArgumentSize",
                                           (void **)&argument_size));
    OK(argument_size(new_kernel(NULL, "reverse", NULL, 0), 2, &size));
    CHECK(size == 16);
    FAILS(INVALID_ARGUMENT, zeDriverGetExtensionFunctionAddress(
                                driver, "zeCommandListAppendLaunchKernelWithArguments", &function));
}

// With two drivers.
SCENE(bypass) {
    ze_command_list_dditable_t *table = ((ze_handle_t *)now)->pCore->CommandList;
    table->pfnClose = table->pfnDestroy;
    OK(zeCommandListClose(now));
    WRONG(INVALID_ARGUMENT, zeCommandListDestroy(now));
}

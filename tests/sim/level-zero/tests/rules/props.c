// The functions of props.h, and the program's start. Images are read from the current folder.
#include "props.h"

void (*scene)(void);
ze_driver_handle_t driver;
ze_device_handle_t device;
ze_context_handle_t context;
ze_command_list_handle_t now;
static ze_module_handle_t usual_module;

void open_device(unsigned driver_index, unsigned device_index) {
    ze_driver_handle_t drivers[2];
    ze_device_handle_t devices[2];
    uint32_t driver_count = driver_index + 1, device_count = device_index + 1;
    OK(zeInit(0));
    OK(zeDriverGet(&driver_count, drivers));
    CHECK(driver_count > driver_index);
    OK(zeDeviceGet(driver = drivers[driver_index], &device_count, devices));
    CHECK(device_count > device_index);
    device = devices[device_index], usual_module = NULL;
    OK(zeContextCreateEx(driver, DESC(context_desc, CONTEXT_DESC), 1, &device, &context));
    OK(zeCommandListCreateImmediate(context, device,
                                    DESC(command_queue_desc, COMMAND_QUEUE_DESC, .index = 3,
                                         .mode = ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS),
                                    &now));
}

void *read_image(const char *name, size_t *size) {
    FILE *file = fopen(name, "r");
    void *bytes = malloc(MIB);
    CHECK(file && (*size = fread(bytes, 1, MIB, file)));
    fclose(file);
    return bytes;
}

ze_module_handle_t new_module(const char *image, const char *flags) {
    ze_module_desc_t *wanted = DESC(module_desc, MODULE_DESC, .pBuildFlags = flags);
    void *bytes = read_image(image, &wanted->inputSize);
    ze_module_handle_t module;
    wanted->pInputModule = bytes;
    wanted->format = strstr(image, ".spv") ? ZE_MODULE_FORMAT_IL_SPIRV : ZE_MODULE_FORMAT_NATIVE;
    OK(zeModuleCreate(context, device, wanted, &module, NULL));
    free(bytes);
    return module;
}

ze_kernel_handle_t new_kernel(ze_module_handle_t module, const char *name, const void *data,
                              int value) {
    if (!module)
        module = usual_module = usual_module ? usual_module : new_module("kernels.spv", NULL);
    ze_kernel_handle_t kernel;
    OK(zeKernelCreate(module, DESC(kernel_desc, KERNEL_DESC, .pKernelName = name), &kernel));
    if (!data) return kernel;
    OK(zeKernelSetArgumentValue(kernel, 0, sizeof data, &data));
    OK(zeKernelSetArgumentValue(kernel, 1, sizeof value, &value));
    return kernel;
}

ze_result_t launch(ze_command_list_handle_t list, ze_kernel_handle_t kernel, unsigned groups) {
    return zeCommandListAppendLaunchKernel(list, kernel, &(ze_group_count_t){groups, 1, 1}, NULL, 0,
                                           NULL);
}

ze_command_queue_handle_t new_queue(unsigned ordinal) {
    ze_command_queue_handle_t queue;
    OK(zeCommandQueueCreate(
        context, device, DESC(command_queue_desc, COMMAND_QUEUE_DESC, .ordinal = ordinal), &queue));
    return queue;
}

ze_command_list_handle_t new_list(unsigned ordinal, ze_command_list_flags_t flags) {
    ze_command_list_handle_t list;
    OK(zeCommandListCreate(context, device,
                           DESC(command_list_desc, COMMAND_LIST_DESC,
                                .commandQueueGroupOrdinal = ordinal, .flags = flags),
                           &list));
    return list;
}

ze_command_list_handle_t new_immediate(unsigned ordinal, unsigned index,
                                       ze_command_queue_flags_t flags) {
    ze_command_list_handle_t list;
    OK(zeCommandListCreateImmediate(context, device,
                                    DESC(command_queue_desc, COMMAND_QUEUE_DESC, .ordinal = ordinal,
                                         .index = index, .flags = flags),
                                    &list));
    return list;
}

ze_event_handle_t new_event(ze_event_pool_flags_t flags, const void *extension) {
    ze_event_pool_handle_t pool;
    ze_event_handle_t event;
    flags |= ZE_EVENT_POOL_FLAG_HOST_VISIBLE;
    OK(zeEventPoolCreate(
        context,
        DESC(event_pool_desc, EVENT_POOL_DESC, .pNext = extension, .flags = flags, .count = 1), 0,
        NULL, &pool));
    OK(zeEventCreate(pool, DESC(event_desc, EVENT_DESC), &event));
    return event;
}

ze_physical_mem_handle_t new_physical(size_t size) {
    ze_physical_mem_handle_t physical;
    OK(zePhysicalMemCreate(context, device,
                           DESC(physical_mem_desc, PHYSICAL_MEM_DESC, .size = size), &physical));
    return physical;
}

int *on_device(size_t size) {
    void *address;
    OK(zeMemAllocDevice(context, DESC(device_mem_alloc_desc, DEVICE_MEM_ALLOC_DESC), size, 0,
                        device, &address));
    return address;
}

int *on_host(size_t size) {
    void *address;
    OK(zeMemAllocHost(context, DESC(host_mem_alloc_desc, HOST_MEM_ALLOC_DESC), size, 0, &address));
    return memset(address, 0, size);
}

ze_result_t copy(ze_command_list_handle_t list, void *to, const void *from, size_t size) {
    return zeCommandListAppendMemoryCopy(list, to, from, size, NULL, 0, NULL);
}

int peek(const int *address) {
    int value;
    OK(copy(now, &value, address, sizeof value));
    return value;
}

int host_can_read(const void *address) {
    int ends[2];
    CHECK(pipe(ends) == 0);
    int can = write(ends[1], address, 1) == 1;
    close(ends[0]), close(ends[1]);
    return can;
}

int main(void) {
    CHECK(scene);
    setvbuf(stdout, NULL, _IOLBF, 0);
    alarm(60);
    if (zeInit(0) != ZE_RESULT_SUCCESS) return 3;
    open_device(0, 0);
    scene();
}

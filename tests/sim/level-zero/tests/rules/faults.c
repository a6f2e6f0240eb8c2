// Scenes about faults, and about the end of the process.
#include "props.h"

#include <sys/wait.h>

// A kernel that writes 1 to `target`, which is not among its arguments.
static ze_kernel_handle_t follower(int *target) {
    int **holder = (int **)on_host(sizeof target);
    *holder = target;
    return new_kernel(NULL, "follow", holder, 1);
}

SCENE(resident_memory_is_reached_through_a_pointer) {
    int *flagged = on_device(4), *pinned = on_device(4);
    ze_kernel_handle_t kernel = follower(flagged);
    OK(zeKernelSetIndirectAccess(kernel, ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE));
    OK(launch(now, kernel, 1));
    OK(zeContextMakeMemoryResident(context, device, pinned, 4));
    OK(launch(now, follower(pinned), 1));
    CHECK(!host_can_read(pinned) && peek(flagged) == 1 && peek(pinned) == 1);
}

SCENE(evicted) {
    int *data = on_device(4);
    OK(zeContextMakeMemoryResident(context, device, data, 4));
    OK(zeContextEvictMemory(context, device, data, 4));
    FAILS(DEVICE_LOST, launch(now, follower(data), 1));
}

SCENE(read_only) {
    void *range;
    OK(zeVirtualMemReserve(context, NULL, MIB, &range));
    OK(zeVirtualMemMap(context, range, MIB, new_physical(MIB), 0,
                       ZE_MEMORY_ACCESS_ATTRIBUTE_READONLY));
    CHECK(peek(range));
    FAILS(DEVICE_LOST, launch(now, new_kernel(NULL, "number", range, 0), 1));
}

SCENE(local_overrun) {
    int *data = on_device(KIB);
    ze_kernel_handle_t kernel = new_kernel(NULL, "reverse", NULL, 0);
    OK(zeKernelSetArgumentValue(kernel, 0, sizeof data, &data));
    OK(zeKernelSetArgumentValue(kernel, 1, 8 * sizeof(int), NULL));
    OK(zeKernelSetArgumentValue(kernel, 2, 16, NULL));
    OK(zeKernelSetGroupSize(kernel, 8, 1, 1));
    OK(launch(now, kernel, 1));
    OK(zeKernelSetGroupSize(kernel, 9, 1, 1));
    FAILS(DEVICE_LOST, launch(now, kernel, 1));
}

// With two devices.
SCENE(unmapped) {
    ze_command_list_handle_t list = new_list(0, 0);
    ze_command_queue_handle_t queue = new_queue(0);
    ze_event_handle_t event = new_event(0, NULL);
    ze_fence_handle_t fence;
    OK(zeFenceCreate(queue, DESC(fence_desc, FENCE_DESC), &fence));
    OK(launch(list, follower((int *)0x1000), 1));
    OK(zeCommandListAppendSignalEvent(list, event));
    OK(zeCommandListClose(list));
    OK(zeCommandQueueExecuteCommandLists(queue, 1, &list, fence));
    puts("waiting");
    FAILS(DEVICE_LOST, zeEventHostSynchronize(event, FOREVER));
    GIVES(NOT_READY, zeEventHostSynchronize(event, 0));
    GIVES(NOT_READY, zeEventQueryStatus(event));
    GIVES(NOT_READY, zeFenceQueryStatus(fence));
    FAILS(DEVICE_LOST, zeFenceHostSynchronize(fence, A_WHILE));
    FAILS(DEVICE_LOST, zeCommandQueueSynchronize(queue, FOREVER));
    FAILS(DEVICE_LOST, zeCommandListHostSynchronize(now, FOREVER));
    FAILS(DEVICE_LOST, zeDeviceGetStatus(device));
    FAILS(DEVICE_LOST, zeContextGetStatus(context));
    OK(zeCommandListDestroy(list));
    open_device(0, 1);
    int *data = on_device(4);
    OK(launch(now, follower(on_host(4)), 1));
    CHECK(peek(data));
}

SCENE(crash_beside_a_kernel) {
    volatile int *flags = on_host(8);
    OK(launch(new_immediate(0, 0, 0), new_kernel(NULL, "meet", (int *)flags, 0), 1));
    while (!flags[0]) usleep(100);
    *(volatile int *)on_device(4) = 1;
}

static void leave(int signal) { _exit(signal == SIGSEGV ? 42 : 1); }

SCENE(handled_crash_beside_a_kernel) {
    signal(SIGSEGV, leave);
    crash_beside_a_kernel();
}

static void *launch_for_ever(void *kernel) {
    // The loader goes down at exit, so this calls the driver as a preloaded library would.
    const ze_command_list_dditable_t *table = ((ze_handle_t *)driver)->pCore->CommandList;
    for (;;)
        OK(table->pfnAppendLaunchKernel(now, kernel, &(ze_group_count_t){1, 1, 1}, NULL, 0, NULL));
}

static void launch_late(void) {
    int *data = on_device(4);
    OK(launch(now, new_kernel(new_module("kernels.spv", NULL), "number", data, 5), 1));
    CHECK(peek(data) == 5);
}

SCENE(kernels_still_run_during_exit) {
    pthread_t thread;
    atexit(launch_late);
    pthread_create(&thread, NULL, launch_for_ever, new_kernel(NULL, "add", on_device(4), 1));
}

SCENE(a_forked_child_is_refused) {
    int status;
    if (fork() == 0) _exit(zeDeviceGetStatus(device) != ZE_RESULT_ERROR_UNINITIALIZED);
    CHECK(wait(&status) > 0 && status == 0);
    OK(zeDeviceGetStatus(device));
}

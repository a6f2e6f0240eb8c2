// Scenes about memory.
#include "props.h"

#define READ_WRITE ZE_MEMORY_ACCESS_ATTRIBUTE_READWRITE

static ze_result_t fill(ze_command_list_handle_t list, void *start, int value, size_t size) {
    return zeCommandListAppendMemoryFill(list, start, &value, sizeof value, size, NULL, 0, NULL);
}

static ze_result_t free_by(ze_driver_memory_free_policy_ext_flags_t policy, void *address) {
    return zeMemFreeExt(
        context, DESC(memory_free_ext_desc, MEMORY_FREE_EXT_DESC, .freePolicy = policy), address);
}

static ze_memory_type_t type_of(const void *address) {
    ze_memory_allocation_properties_t *found =
        DESC(memory_allocation_properties, MEMORY_ALLOCATION_PROPERTIES);
    OK(zeMemGetAllocProperties(context, address, found, NULL));
    return found->type;
}

SCENE(device_memory_is_hidden_and_holds_junk) {
    int *data = on_device(4000);
    CHECK(!host_can_read(data) && host_can_read(on_host(4)) && peek(data) && peek(data + 999));
    OK(launch(now, new_kernel(NULL, "number", data, 0), 1000));
    CHECK(!host_can_read(data) && peek(data) == 0 && peek(data + 999) == 999);
    OK(zeMemFree(context, data + 64));
    FAILS(INVALID_ARGUMENT, zeMemFree(context, data));
    CHECK(on_device(4000) == data && peek(data) != 0);
}

SCENE(large_allocations_cost_the_host_little) {
    int *data = on_device(4096 * MIB), *last = data + 1024 * MIB - 1;
    CHECK(peek(data + 512 * MIB) && peek(last));
    OK(fill(now, data, 0, 4096 * MIB));
    CHECK(!peek(data) && !peek(data + 512 * MIB) && !peek(last));
    size_t all, resident;
    CHECK(fscanf(fopen("/proc/self/statm", "r"), "%zu %zu", &all, &resident) == 2 &&
          resident * 4096 < 100 * MIB);
}

SCENE(transfers_stay_in_their_allocation) {
    int *data = on_device(64), *gone = on_device(32), host[32];
    void *start;
    size_t size;
    OK(zeMemGetAddressRange(context, data + 15, &start, &size));
    CHECK(start == data && size == 64 && type_of(data) == ZE_MEMORY_TYPE_DEVICE && !type_of(host));
    OK(fill(now, data, 7, 64));
    OK(copy(now, host, data, 64));
    CHECK(host[15] == 7);
    WRONG(INVALID_SIZE, zeCommandListAppendMemoryCopy(now, host, data, 65, NULL, 0, NULL));
    WRONG(INVALID_SIZE, zeCommandListAppendMemoryFill(now, data + 1, host, 4, 64, NULL, 0, NULL));
    WRONG(OVERLAPPING_REGIONS,
          zeCommandListAppendMemoryCopy(now, data + 1, data, 8, NULL, 0, NULL));
    OK(zeMemFree(context, gone));
    WRONG(INVALID_ARGUMENT, zeCommandListAppendMemoryCopy(now, host, gone, 4, NULL, 0, NULL));
}

SCENE(a_region_is_copied_by_rows) {
    int *grid = on_device(16 * sizeof(int)), part[4];
    OK(launch(now, new_kernel(NULL, "number", grid, 0), 16));
    ze_copy_region_t from = {4, 2, 0, 8, 2, 0}, to = {0, 0, 0, 8, 2, 0};
    OK(zeCommandListAppendMemoryCopyRegion(now, part, &to, 8, 0, grid, &from, 16, 0, NULL, 0,
                                           NULL));
    CHECK(memcmp(part, (int[]){9, 10, 13, 14}, sizeof part) == 0);
}

SCENE(mappings_follow_intels_rules) {
    char *hint = (char *)0x300000000000, *range, *other;
    size_t page;
    OK(zeVirtualMemQueryPageSize(context, device, 3 * MIB, &page));
    OK(zeVirtualMemReserve(context, hint, 8 * MIB, (void **)&range));
    OK(zeVirtualMemReserve(context, hint, 8 * MIB, (void **)&other));
    CHECK(page == 2 * MIB && range == hint && other != hint && !type_of(range));

    ze_physical_mem_handle_t large = new_physical(2 * MIB), small = new_physical(64 * KIB);
    FAILS(UNSUPPORTED_SIZE,
          zePhysicalMemCreate(context, device,
                              DESC(physical_mem_desc, PHYSICAL_MEM_DESC, .size = 3 * MIB), &large));
    FAILS(UNSUPPORTED_ALIGNMENT,
          zeVirtualMemMap(context, range + 64 * KIB, 2 * MIB, large, 0, READ_WRITE));
    OK(zeVirtualMemMap(context, range, 2 * MIB, large, 0, READ_WRITE));
    FAILS(INVALID_ARGUMENT, zeVirtualMemMap(context, other, 2 * MIB, large, 0, READ_WRITE));
    int *seam = (int *)(range + 2 * MIB), two[2];
    WRONG(INVALID_SIZE, zeCommandListAppendMemoryCopy(now, two, seam - 1, 8, NULL, 0, NULL));
    OK(zeVirtualMemMap(context, seam, 64 * KIB, small, 0, READ_WRITE));
    CHECK(type_of(seam) == ZE_MEMORY_TYPE_DEVICE && peek(seam) && !host_can_read(seam));
    OK(launch(now, new_kernel(NULL, "number", seam - 1, 5), 2));
    OK(copy(now, two, seam - 1, 8));
    CHECK(two[0] == 5 && two[1] == 6);

    FAILS(INVALID_ARGUMENT, zeMemFree(context, range));
    WRONG(HANDLE_OBJECT_IN_USE, zePhysicalMemDestroy(context, small));
    WRONG(HANDLE_OBJECT_IN_USE, zeVirtualMemFree(context, range, 8 * MIB));
    WRONG(INVALID_ARGUMENT, zeVirtualMemUnmap(context, range, 64 * KIB));
    OK(zeVirtualMemUnmap(context, range, 2 * MIB));
    OK(zeVirtualMemMap(context, other, 64 * KIB, large, 2 * MIB - 64 * KIB, READ_WRITE));
    CHECK(peek((int *)(other + 64 * KIB) - 1) == 5);
    OK(zeVirtualMemUnmap(context, other, 64 * KIB));
    OK(zeVirtualMemMap(context, other, 2 * MIB, large, 0, READ_WRITE));
    CHECK(peek((int *)(other + 2 * MIB) - 1) == 5);
}

SCENE(physical_host_memory_can_be_mapped_twice) {
    ze_physical_mem_handle_t physical;
    int *range;
    OK(zePhysicalMemCreate(context, device,
                           DESC(physical_mem_desc, PHYSICAL_MEM_DESC,
                                .flags = ZE_PHYSICAL_MEM_FLAG_ALLOCATE_ON_HOST, .size = MIB),
                           &physical));
    OK(zeVirtualMemReserve(context, NULL, 2 * MIB, (void **)&range));
    OK(zeVirtualMemMap(context, range, MIB, physical, 0, READ_WRITE));
    OK(zeVirtualMemMap(context, range + MIB / 4, MIB, physical, 0, READ_WRITE));
    OK(launch(now, new_kernel(NULL, "number", range, 9), 1));
    CHECK(range[MIB / 4] == 9 && type_of(range) == ZE_MEMORY_TYPE_HOST);
}

SCENE(frees_respect_the_work_that_may_use_the_memory) {
    int *used = on_device(4), *unused = on_device(4), *later = on_device(4), *result = on_host(4);
    ze_command_list_handle_t list = new_immediate(0, 0, 0);
    ze_event_handle_t gate = new_event(0, NULL);
    OK(zeCommandListAppendWaitOnEvents(list, 1, &gate));
    OK(launch(list, new_kernel(NULL, "number", later, 6), 1));
    OK(copy(list, used, later, 4));
    OK(copy(list, result, used, 4));
    WRONG(HANDLE_OBJECT_IN_USE, zeMemFree(context, used));
    OK(free_by(ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_BLOCKING_FREE, unused));
    OK(free_by(ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_DEFER_FREE, later));
    CHECK(!type_of(unused) && type_of(later));
    OK(zeEventHostSignal(gate));
    OK(free_by(ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_BLOCKING_FREE, used));
    CHECK(*result == 6 && !type_of(used) && !type_of(later));
}

SCENE(a_context_refuses_what_is_anothers) {
    int *data = on_device(4), value;
    ze_event_handle_t event = new_event(0, NULL);
    ze_kernel_handle_t kernel = new_kernel(NULL, "number", data, 0);
    ze_command_list_handle_t list = new_list(0, 0);
    void *range;
    OK(zeCommandListClose(list));
    OK(zeVirtualMemReserve(context, NULL, MIB, &range));
    open_device(0, 0);
    CHECK(!type_of(data));
    WRONG(INVALID_ARGUMENT, zeMemFree(context, data));
    WRONG(INVALID_ARGUMENT, zeCommandListAppendMemoryCopy(now, &value, data, 4, NULL, 0, NULL));
    WRONG(INVALID_ARGUMENT, zeCommandListAppendSignalEvent(now, event));
    WRONG(INVALID_ARGUMENT, zeCommandListAppendLaunchKernel(
                                now, kernel, &(ze_group_count_t){1, 1, 1}, NULL, 0, NULL));
    WRONG(INVALID_ARGUMENT, zeCommandQueueExecuteCommandLists(new_queue(0), 1, &list, NULL));
    WRONG(INVALID_ARGUMENT, zeVirtualMemMap(context, range, MIB, new_physical(MIB), 0, READ_WRITE));
}

// With SIM_MEMORY of 4 MiB.
SCENE(fill_the_device) {
    void *refused;
    new_physical(2 * MIB);
    on_device(2 * MIB);
    FAILS(OUT_OF_DEVICE_MEMORY,
          zeMemAllocDevice(context, DESC(device_mem_alloc_desc, DEVICE_MEM_ALLOC_DESC), 1, 0,
                           device, &refused));
    OK(zeContextDestroy(context));
    open_device(0, 0);
    on_device(4 * MIB);
}

SCENE(reserve) {
    void *range = NULL;
    ze_result_t result = zeVirtualMemReserve(context, (void *)0x300000000000, MIB, &range);
    printf("%#x %p\n", result, range);
}

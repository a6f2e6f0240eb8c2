// The reproducer's device, on AMD's HIP runtime and, for globals, the HSA runtime under it.
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "hip_api.h"
#include "repro.h"

// hipExtModuleLaunchKernel of hip_ext.h, whose plain name came only with ROCm 6.1.
#define LAUNCH_WORK_ITEMS                                                                        \
    "_Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_" \
    "tS6_j"
typedef hipError_t LaunchWorkItems(hipFunction_t, uint32_t, uint32_t, uint32_t, uint32_t, uint32_t,
                                   uint32_t, size_t, hipStream_t, void **, void **, hipEvent_t,
                                   hipEvent_t, uint32_t);

enum { GRANULE = 2 << 20 };

// 603 for ROCm 6.3.
static int version;
static hipMemAllocationProp on_device;
static hipFunction_t function;
static hsa_ven_amd_loader_1_03_pfn_t loader;
// What the loader has added to the addresses in the code object, and how many objects could be it.
static uint64_t load_delta, candidates;

void gpu_check(const char *call, int status) {
    if (status && !strncmp(call, "hsa", 3)) stop(CANNOT_RUN, "%s failed: error %#x", call, status);
    if (status) stop(CANNOT_RUN, "%s failed: %s", call, TRY(hipGetErrorName, status));
}

void gpu_open(unsigned ordinal) {
    char name[256];
    int count;
    open_driver("HIP runtime", (const char *[]){"libamdhip64.so", "libamdhip64.so.7",
                                                "libamdhip64.so.6", "libamdhip64.so.5", NULL});
    MUST(hipGetDeviceCount, &count);
    if (ordinal >= (unsigned)count) stop(CANNOT_RUN, "there is no HIP device %u", ordinal);
    MUST(hipSetDevice, ordinal);
    MUST(hipDeviceGetName, name, sizeof name, ordinal);
    MUST(hipRuntimeGetVersion, &version);
    version /= 100000;
    say("running on: %s, driver %d.%d", name, version / 100, version % 100);
    on_device.type = hipMemAllocationTypePinned;
    on_device.location = (hipMemLocation){.type = hipMemLocationTypeDevice, .id = ordinal};
}

// Before 6.3 the calls are missing, or copies miss what kernels have written.
uint64_t gpu_granule(void) { return version >= 603 ? GRANULE : 0; }

// In 6.3 a reservation is pinned host memory.
uint64_t gpu_largest_mapping(void) { return version == 603 ? 1 << 30 : UINT64_MAX; }

// So the addresses are held by a host mapping, and each mapping gets a reservation of its own.
static bool hold(uint64_t start, uint64_t size) {
    void *got =
        mmap((void *)start, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (got != (void *)start && got != MAP_FAILED) munmap(got, size);
    return got == (void *)start;
}

// The address is only a hint: the call succeeds elsewhere when it is taken.
static bool reserve_held(uint64_t start, uint64_t size) {
    void *got;
    munmap((void *)start, size);
    if (TRY(hipMemAddressReserve, &got, size, 0, (void *)start, 0)) return false;
    if (got != (void *)start) MUST(hipMemAddressFree, got, size);
    return got == (void *)start;
}

// One granule is tried at once, to learn whether the runtime gives these addresses.
bool gpu_reserve(uint64_t start, uint64_t size) {
    if (!hold(start, size)) return false;
    if (reserve_held(start, GRANULE)) {
        MUST(hipMemAddressFree, (void *)start, GRANULE);
        if (hold(start, GRANULE)) return true;
    }
    if (size > GRANULE) munmap((void *)(start + GRANULE), size - GRANULE);
    return false;
}

void gpu_map(uint64_t start, uint64_t size) {
    hipMemGenericAllocationHandle_t memory;
    hipMemAccessDesc access = {on_device.location, hipMemAccessFlagsProtReadWrite};
    MUST(hipMemCreate, &memory, size, &on_device, 0);
    if (!reserve_held(start, size))
        stop(CANNOT_RUN, "the runtime will not reserve %p", (void *)start);
    MUST(hipMemMap, (void *)start, size, 0, memory, 0);
    MUST(hipMemSetAccess, (void *)start, size, &access, 1);
}

uint64_t gpu_allocate(uint64_t size) {
    void *start;
    MUST(hipMalloc, &start, size);
    return (uint64_t)start;
}

// HIP's copies refuse or crash on a static global. HSA's reach the whole code object.
static bool is_global(uint64_t address) {
    EACH(region, launch.regions)
        if (region->kind == GLOBAL && region->now && address - region->now < region->size)
            return true;
    return false;
}

void gpu_fill(uint64_t start, uint8_t byte, uint64_t size) {
    MUST(hipMemsetD8, (void *)start, byte, size);
}

void gpu_write(uint64_t to, const void *from, size_t size) {
    if (is_global(to)) MUST(hsa_memory_copy, (void *)to, from, size);
    else MUST(hipMemcpy, (void *)to, from, size, hipMemcpyHostToDevice);
}

void gpu_read(void *to, uint64_t from, size_t size) {
    if (is_global(from)) MUST(hsa_memory_copy, to, (void *)from, size);
    else MUST(hipMemcpy, to, (void *)from, size, hipMemcpyDeviceToHost);
}

void gpu_load(void) {
    hipModule_t module;
    MUST(hipModuleLoadData, &module, read_file(launch.images.items));
    MUST(hipModuleGetFunction, &function, module, launch.kernel);
    // ROCm 5.2 has no such limit.
    const Attribute *stack = attribute("limit.stack_bytes");
    size_t now;
    if (stack && !TRY(hipDeviceGetLimit, &now, hipLimitStackSize) && (int64_t)now < value(stack, 0))
        MUST(hipDeviceSetLimit, hipLimitStackSize, value(stack, 0));
}

static hsa_status_t visit_object(hsa_executable_t executable, hsa_loaded_code_object_t object,
                                 void *name) {
    __auto_type ask = loader.hsa_ven_amd_loader_loaded_code_object_get_info;
    hsa_agent_t agent;
    hsa_executable_symbol_t symbol;
    if (!ask(object, HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_AGENT, &agent) &&
        !TRY(hsa_executable_get_symbol_by_name, executable, name, &agent, &symbol) &&
        !ask(object, HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_LOAD_DELTA, &load_delta))
        candidates++;
    return HSA_STATUS_SUCCESS;
}

static hsa_status_t visit_executable(hsa_executable_t executable, void *name) {
    return loader.hsa_ven_amd_loader_executable_iterate_loaded_code_objects(executable,
                                                                            visit_object, name);
}

// HIP names only public globals, so this finds the code object that has the kernel's descriptor.
uint64_t gpu_global(const Region *global, size_t *size) {
    if (!candidates) {
        char *name = allocate(strlen(launch.kernel) + sizeof ".kd", 1);
        sprintf(name, "%s.kd", launch.kernel);
        MUST(hsa_system_get_major_extension_table, HSA_EXTENSION_AMD_LOADER, 1, sizeof loader,
             &loader);
        if (loader.hsa_ven_amd_loader_iterate_executables)
            loader.hsa_ven_amd_loader_iterate_executables(visit_executable, name);
    }
    if (candidates != 1) stop(CANNOT_RUN, "cannot tell where the loader has put %s", global->label);
    *size = global->size;
    return global->link_address + load_delta;
}

// The runtime checks less than this. A launch past these would wrap round, or abort the process.
static void check_shape(const unsigned *grid, const unsigned *block) {
    int most;
    MUST(hipFuncGetAttribute, &most, HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, function);
    if ((double)block[0] * block[1] * block[2] > most)
        stop(CANNOT_RUN, "the device refuses the launch: a block has at most %d threads", most);
    for (int i = 0; i < 3; i++)
        if ((uint64_t)grid[i] * block[i] > UINT32_MAX)
            stop(CANNOT_RUN, "the device refuses the launch: a dimension has at most %u work-items",
                 UINT32_MAX);
}

const char *gpu_launch(void) {
    const unsigned *grid = launch.grid, *block = launch.block, *items = launch.work_items;
    const Attribute *cooperative = attribute("launch.cooperative");
    void **values = argument_values();
    int status;
    check_shape(grid, block);
    MUST(hipDeviceSynchronize);
    if (cooperative && value(cooperative, 0))
        status = TRY(hipModuleLaunchCooperativeKernel, function, grid[0], grid[1], grid[2],
                     block[0], block[1], block[2], launch.shared_bytes, NULL, values);
    else if (items[0])
        status = ((LaunchWorkItems *)find_call(LAUNCH_WORK_ITEMS, true))(
            function, items[0], items[1], items[2], block[0], block[1], block[2],
            launch.shared_bytes, NULL, values, NULL, NULL, NULL, 0);
    else
        status = TRY(hipModuleLaunchKernel, function, grid[0], grid[1], grid[2], block[0], block[1],
                     block[2], launch.shared_bytes, NULL, values, NULL);
    if (status && status != hipErrorIllegalAddress && status != hipErrorAssert)
        stop(CANNOT_RUN, "the device refuses the launch: %s", TRY(hipGetErrorName, status));
    if (!status) status = TRY(hipDeviceSynchronize);
    return status ? TRY(hipGetErrorName, status) : NULL;
}

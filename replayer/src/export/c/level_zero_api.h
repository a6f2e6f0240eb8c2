// The part of ze_api.h that the reproducer uses. That header can take this file's place.
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef unsigned ze_result_t;
typedef void *ze_driver_handle_t, *ze_device_handle_t, *ze_context_handle_t,
    *ze_command_list_handle_t, *ze_event_pool_handle_t, *ze_event_handle_t,
    *ze_physical_mem_handle_t, *ze_module_handle_t, *ze_module_build_log_handle_t,
    *ze_kernel_handle_t;

enum {
    ZE_RESULT_NOT_READY = 1,
    ZE_RESULT_ERROR_DEVICE_LOST = 0x70000001,

    ZE_STRUCTURE_TYPE_DRIVER_PROPERTIES = 0x1,
    ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES = 0x3,
    ZE_STRUCTURE_TYPE_DEVICE_COMPUTE_PROPERTIES = 0x4,
    ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES = 0x6,
    ZE_STRUCTURE_TYPE_CONTEXT_DESC = 0xd,
    ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC = 0xe,
    ZE_STRUCTURE_TYPE_EVENT_POOL_DESC = 0x10,
    ZE_STRUCTURE_TYPE_EVENT_DESC = 0x11,
    ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC = 0x15,
    ZE_STRUCTURE_TYPE_MODULE_DESC = 0x1b,
    ZE_STRUCTURE_TYPE_KERNEL_DESC = 0x1d,
    ZE_STRUCTURE_TYPE_PHYSICAL_MEM_DESC = 0x20,
    ZE_STRUCTURE_TYPE_MODULE_PROGRAM_EXP_DESC = 0x20002,

    ZE_INIT_FLAG_GPU_ONLY = 1,
    ZE_DEVICE_TYPE_GPU = 1,
    ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE = 1,
    ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COOPERATIVE_KERNELS = 4,
    ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS = 2,
    ZE_EVENT_POOL_FLAG_HOST_VISIBLE = 1,
    ZE_EVENT_SCOPE_FLAG_HOST = 4,
    ZE_MEMORY_ACCESS_ATTRIBUTE_READWRITE = 1,
};

// How most structures start: their type, and a link to their extensions.
#define TYPED       \
    unsigned stype; \
    const void *pNext

typedef struct {
    TYPED;
    uint8_t uuid[16];
    uint32_t driverVersion;
} ze_driver_properties_t;
typedef struct {
    TYPED;
    uint32_t type, vendorId, deviceId, flags, subdeviceId, coreClockRate;
    uint64_t unused[9];
    char name[256];
} ze_device_properties_t;
typedef struct {
    TYPED;
    uint32_t maxTotalGroupSize, maxGroupSizeX, maxGroupSizeY, maxGroupSizeZ, maxGroupCountX,
        maxGroupCountY, maxGroupCountZ, maxSharedLocalMemory, numSubGroupSizes, subGroupSizes[8];
} ze_device_compute_properties_t;
typedef struct {
    TYPED;
    uint32_t flags;
    size_t maxMemoryFillPatternSize;
    uint32_t numQueues;
} ze_command_queue_group_properties_t;
typedef struct {
    TYPED;
    uint32_t flags;
} ze_context_desc_t;
typedef struct {
    TYPED;
    uint32_t ordinal, index, flags, mode, priority;
} ze_command_queue_desc_t;
typedef struct {
    TYPED;
    uint32_t flags, count;
} ze_event_pool_desc_t;
typedef struct {
    TYPED;
    uint32_t index, signal, wait;
} ze_event_desc_t;
typedef struct {
    TYPED;
    uint32_t flags, ordinal;
} ze_device_mem_alloc_desc_t;
typedef struct {
    TYPED;
    uint32_t flags;
    size_t size;
} ze_physical_mem_desc_t;
typedef struct {
    uint32_t numConstants;
    const uint32_t *pConstantIds;
    const void **pConstantValues;
} ze_module_constants_t;
typedef struct {
    TYPED;
    unsigned format;
    size_t inputSize;
    const uint8_t *pInputModule;
    const char *pBuildFlags;
    const ze_module_constants_t *pConstants;
} ze_module_desc_t;
typedef struct {
    TYPED;
    uint32_t count;
    const size_t *inputSizes;
    const uint8_t **pInputModules;
    const char **pBuildFlags;
    const ze_module_constants_t **pConstants;
} ze_module_program_exp_desc_t;
typedef struct {
    TYPED;
    uint32_t flags;
    const char *pKernelName;
} ze_kernel_desc_t;
typedef struct {
    uint32_t groupCountX, groupCountY, groupCountZ;
} ze_group_count_t;

ze_result_t zeInit(uint32_t);
ze_result_t zeDriverGet(uint32_t *, ze_driver_handle_t *);
ze_result_t zeDriverGetProperties(ze_driver_handle_t, ze_driver_properties_t *);
ze_result_t zeDeviceGet(ze_driver_handle_t, uint32_t *, ze_device_handle_t *);
ze_result_t zeDeviceGetProperties(ze_device_handle_t, ze_device_properties_t *);
ze_result_t zeDeviceGetComputeProperties(ze_device_handle_t, ze_device_compute_properties_t *);
ze_result_t zeDeviceGetCommandQueueGroupProperties(ze_device_handle_t, uint32_t *,
                                                   ze_command_queue_group_properties_t *);
ze_result_t zeDeviceGetStatus(ze_device_handle_t);
ze_result_t zeContextCreate(ze_driver_handle_t, const ze_context_desc_t *, ze_context_handle_t *);
ze_result_t zeContextMakeMemoryResident(ze_context_handle_t, ze_device_handle_t, void *, size_t);

ze_result_t zeEventPoolCreate(ze_context_handle_t, const ze_event_pool_desc_t *, uint32_t,
                              ze_device_handle_t *, ze_event_pool_handle_t *);
ze_result_t zeEventCreate(ze_event_pool_handle_t, const ze_event_desc_t *, ze_event_handle_t *);
ze_result_t zeEventHostSynchronize(ze_event_handle_t, uint64_t);
ze_result_t zeEventHostReset(ze_event_handle_t);
ze_result_t zeCommandListCreateImmediate(ze_context_handle_t, ze_device_handle_t,
                                         const ze_command_queue_desc_t *,
                                         ze_command_list_handle_t *);
ze_result_t zeCommandListAppendMemoryCopy(ze_command_list_handle_t, void *, const void *, size_t,
                                          ze_event_handle_t, uint32_t, ze_event_handle_t *);
ze_result_t zeCommandListAppendMemoryFill(ze_command_list_handle_t, void *, const void *, size_t,
                                          size_t, ze_event_handle_t, uint32_t, ze_event_handle_t *);
ze_result_t zeCommandListAppendLaunchKernel(ze_command_list_handle_t, ze_kernel_handle_t,
                                            const ze_group_count_t *, ze_event_handle_t, uint32_t,
                                            ze_event_handle_t *);
ze_result_t zeCommandListAppendLaunchCooperativeKernel(ze_command_list_handle_t, ze_kernel_handle_t,
                                                       const ze_group_count_t *, ze_event_handle_t,
                                                       uint32_t, ze_event_handle_t *);

ze_result_t zeMemAllocDevice(ze_context_handle_t, const ze_device_mem_alloc_desc_t *, size_t,
                             size_t, ze_device_handle_t, void **);
ze_result_t zeVirtualMemQueryPageSize(ze_context_handle_t, ze_device_handle_t, size_t, size_t *);
ze_result_t zeVirtualMemReserve(ze_context_handle_t, const void *, size_t, void **);
ze_result_t zeVirtualMemFree(ze_context_handle_t, const void *, size_t);
ze_result_t zeVirtualMemMap(ze_context_handle_t, const void *, size_t, ze_physical_mem_handle_t,
                            size_t, unsigned);
ze_result_t zePhysicalMemCreate(ze_context_handle_t, ze_device_handle_t, ze_physical_mem_desc_t *,
                                ze_physical_mem_handle_t *);

ze_result_t zeModuleCreate(ze_context_handle_t, ze_device_handle_t, const ze_module_desc_t *,
                           ze_module_handle_t *, ze_module_build_log_handle_t *);
ze_result_t zeModuleDynamicLink(uint32_t, ze_module_handle_t *, ze_module_build_log_handle_t *);
ze_result_t zeModuleBuildLogGetString(ze_module_build_log_handle_t, size_t *, char *);
ze_result_t zeModuleGetGlobalPointer(ze_module_handle_t, const char *, size_t *, void **);
ze_result_t zeKernelCreate(ze_module_handle_t, const ze_kernel_desc_t *, ze_kernel_handle_t *);
ze_result_t zeKernelSetArgumentValue(ze_kernel_handle_t, uint32_t, size_t, const void *);
ze_result_t zeKernelSetGroupSize(ze_kernel_handle_t, uint32_t, uint32_t, uint32_t);
ze_result_t zeKernelSetGlobalOffsetExp(ze_kernel_handle_t, uint32_t, uint32_t, uint32_t);
ze_result_t zeKernelSetIndirectAccess(ze_kernel_handle_t, uint32_t);
ze_result_t zeKernelSetCacheConfig(ze_kernel_handle_t, uint32_t);
ze_result_t zeKernelSuggestMaxCooperativeGroupCount(ze_kernel_handle_t, uint32_t *);

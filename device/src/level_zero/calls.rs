//! The Level Zero calls that krec makes itself, and what their statuses mean.

use std::ffi::{CStr, c_char, c_void};
use std::ptr;

use super::abi::*;
use crate::table::{calls, refusal};
use crate::{ErrorKind, Result};

calls! {
    /// The loader's functions, or those of one driver.
    struct Calls;
    fn zeInit(flags: u32);
    fn zeDriverGet(count: *mut u32, drivers: *mut Handle);
    fn zeDriverGetProperties(driver: Handle, out: *mut ze_driver_properties_t);
    fn zeDeviceGet(driver: Handle, count: *mut u32, devices: *mut Handle);
    fn zeDeviceGetSubDevices(device: Handle, count: *mut u32, devices: *mut Handle);
    fn zeDeviceGetProperties(device: Handle, out: *mut ze_device_properties_t);
    fn zeDeviceGetComputeProperties(device: Handle, out: *mut ze_device_compute_properties_t);
    fn zeDeviceGetMemoryProperties(
        device: Handle, count: *mut u32, out: *mut ze_device_memory_properties_t);
    fn zeDeviceGetCommandQueueGroupProperties(
        device: Handle, count: *mut u32, out: *mut ze_command_queue_group_properties_t);
    fn zeDeviceGetStatus(device: Handle);
    fn zeContextCreate(driver: Handle, desc: *const ze_context_desc_t, out: *mut Handle);
    fn zeContextMakeMemoryResident(context: Handle, device: Handle, start: u64, size: usize);

    fn zeCommandQueueSynchronize(queue: Handle, timeout: u64);
    fn zeCommandListCreateImmediate(
        context: Handle, device: Handle, desc: *const ze_command_queue_desc_t, out: *mut Handle);
    fn zeCommandListDestroy(list: Handle);
    fn zeCommandListGetGraphExt(list: Handle, out: *mut Handle);
    fn zeCommandListHostSynchronize(list: Handle, timeout: u64);
    fn zeCommandListAppendBarrier(list: Handle, signal: Handle, count: u32, waits: *const Handle);
    fn zeCommandListAppendWaitOnEvents(list: Handle, count: u32, waits: *const Handle);
    fn zeCommandListAppendMemoryCopy(
        list: Handle, to: u64, from: u64, size: usize,
        signal: Handle, count: u32, waits: *const Handle);
    fn zeCommandListAppendMemoryFill(
        list: Handle, to: u64, pattern: *const c_void, pattern_size: usize, size: usize,
        signal: Handle, count: u32, waits: *const Handle);
    fn zeCommandListAppendLaunchKernel(
        list: Handle, kernel: Handle, groups: *const ze_group_count_t,
        signal: Handle, count: u32, waits: *const Handle);
    fn zeCommandListAppendLaunchCooperativeKernel(
        list: Handle, kernel: Handle, groups: *const ze_group_count_t,
        signal: Handle, count: u32, waits: *const Handle);

    fn zeEventPoolCreate(
        context: Handle, desc: *const ze_event_pool_desc_t, count: u32, devices: *const Handle,
        out: *mut Handle);
    fn zeEventPoolDestroy(pool: Handle);
    fn zeEventCreate(pool: Handle, desc: *const ze_event_desc_t, out: *mut Handle);
    fn zeEventDestroy(event: Handle);
    fn zeEventHostSignal(event: Handle);
    fn zeEventHostSynchronize(event: Handle, timeout: u64);
    fn zeEventHostReset(event: Handle);
    fn zeEventQueryStatus(event: Handle);
    fn zeEventQueryKernelTimestamp(event: Handle, out: *mut ze_kernel_timestamp_result_t);

    fn zeMemAllocDevice(
        context: Handle, desc: *const ze_device_mem_alloc_desc_t, size: usize, alignment: usize,
        device: Handle, out: *mut u64);
    fn zeMemAllocHost(
        context: Handle, desc: *const ze_host_mem_alloc_desc_t, size: usize, alignment: usize,
        out: *mut u64);
    fn zeMemFree(context: Handle, start: u64);
    fn zeMemFreeExt(context: Handle, desc: *const ze_memory_free_ext_desc_t, start: u64);
    fn zeMemGetAllocProperties(
        context: Handle, address: u64, out: *mut ze_memory_allocation_properties_t,
        device: *mut Handle);
    fn zeMemGetAddressRange(context: Handle, address: u64, start: *mut u64, size: *mut usize);
    fn zeMemPutIpcHandle(context: Handle, handle: ze_ipc_mem_handle_t);
    fn zeVirtualMemQueryPageSize(context: Handle, device: Handle, size: usize, out: *mut usize);
    fn zeVirtualMemReserve(context: Handle, hint: u64, size: usize, out: *mut u64);
    fn zeVirtualMemFree(context: Handle, start: u64, size: usize);
    fn zeVirtualMemMap(
        context: Handle, start: u64, size: usize, memory: Handle, offset: usize, access: u32);
    fn zeVirtualMemUnmap(context: Handle, start: u64, size: usize);
    fn zePhysicalMemCreate(
        context: Handle, device: Handle, desc: *mut ze_physical_mem_desc_t, out: *mut Handle);
    fn zePhysicalMemDestroy(context: Handle, memory: Handle);

    fn zeModuleCreate(
        context: Handle, device: Handle, desc: *const ze_module_desc_t, out: *mut Handle,
        log: *mut Handle);
    fn zeModuleDestroy(module: Handle);
    fn zeModuleDynamicLink(count: u32, modules: *const Handle, log: *mut Handle);
    fn zeModuleGetGlobalPointer(
        module: Handle, name: *const c_char, size: *mut usize, start: *mut u64);
    fn zeModuleBuildLogGetString(log: Handle, size: *mut usize, text: *mut c_char);
    fn zeModuleBuildLogDestroy(log: Handle);
    fn zeKernelCreate(module: Handle, desc: *const ze_kernel_desc_t, out: *mut Handle);
    fn zeKernelDestroy(kernel: Handle);
    fn zeKernelGetProperties(kernel: Handle, out: *mut ze_kernel_properties_t);
    fn zeKernelSetArgumentValue(kernel: Handle, index: u32, size: usize, value: *const c_void);
    fn zeKernelSetGroupSize(kernel: Handle, x: u32, y: u32, z: u32);
    fn zeKernelSetGlobalOffsetExp(kernel: Handle, x: u32, y: u32, z: u32);
    fn zeKernelSetIndirectAccess(kernel: Handle, flags: u32);
    fn zeKernelSetCacheConfig(kernel: Handle, flags: u32);
    fn zeKernelSuggestMaxCooperativeGroupCount(kernel: Handle, out: *mut u32);
}

macro_rules! errors {
    ($($kind:ident: $($status:ident)|+;)*) => {
        &[$($(($status, concat!(stringify!($status), "\0"), ErrorKind::$kind),)+)*]
    };
}

const ERRORS: &[(i32, &str, ErrorKind)] = errors! {
    Fault: ZE_RESULT_ERROR_DEVICE_LOST;
    OutOfMemory: ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY | ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY
        | ZE_RESULT_ERROR_UNSUPPORTED_SIZE;
    BadImage: ZE_RESULT_ERROR_MODULE_BUILD_FAILURE | ZE_RESULT_ERROR_MODULE_LINK_FAILURE
        | ZE_RESULT_ERROR_INVALID_MODULE_UNLINKED;
    WrongArchitecture: ZE_RESULT_ERROR_INVALID_NATIVE_BINARY;
    Unavailable: ZE_RESULT_ERROR_UNINITIALIZED | ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
    NotFound: ZE_RESULT_ERROR_INVALID_GLOBAL_NAME | ZE_RESULT_ERROR_INVALID_KERNEL_NAME;
    Refused: ZE_RESULT_ERROR_INVALID_ARGUMENT | ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT
        | ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION
        | ZE_RESULT_ERROR_INVALID_GLOBAL_WIDTH_DIMENSION
        | ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE;
};

impl Calls {
    fn check(&self, call: &str, status: Option<i32>) -> Result<()> {
        let status = status.unwrap_or(ZE_RESULT_ERROR_UNSUPPORTED_FEATURE);
        if status == 0 {
            return Ok(());
        }
        let known = ERRORS.iter().find(|(code, ..)| *code == status);
        let unknown = format!("error {status:#x}\0");
        let (name, kind) =
            known.map_or((&*unknown, ErrorKind::Other), |&(_, name, kind)| (name, kind));
        // SAFETY: the name ends with a NUL.
        Err(unsafe { refusal(call, status, name.as_ptr().cast(), kind) })
    }

    /// The text of a build or link log, which this destroys.
    ///
    /// # Safety
    ///
    /// `log` is null or alive.
    pub(super) unsafe fn take_log(&self, log: Handle) -> String {
        if log == Handle::NULL {
            return String::new();
        }
        let mut size = 0;
        // SAFETY: the log is alive, and the driver writes as much as it is told there is room for.
        let text = unsafe {
            let _ = self.zeModuleBuildLogGetString(log, &mut size, ptr::null_mut());
            let mut text = vec![0u8; size + 1];
            let _ = self.zeModuleBuildLogGetString(log, &mut size, text.as_mut_ptr().cast());
            let _ = self.zeModuleBuildLogDestroy(log);
            text
        };
        CStr::from_bytes_until_nul(&text).unwrap_or_default().to_string_lossy().trim().into()
    }
}

/// Turns the answer to a query into whether the work is done.
pub fn ready(answer: Result<()>) -> Result<bool> {
    crate::wait::ready(answer, ZE_RESULT_NOT_READY)
}

/// Asks for a list, as the driver wants: first for its length, then for its items.
pub(super) fn list<T>(
    blank: impl Fn() -> T,
    ask: impl Fn(*mut u32, *mut T) -> Result<()>,
) -> Result<Vec<T>> {
    let mut count = 0;
    ask(&mut count, ptr::null_mut())?;
    let mut items: Vec<T> = (0..count).map(|_| blank()).collect();
    if count > 0 {
        ask(&mut count, items.as_mut_ptr())?;
    }
    items.truncate(count as usize);
    Ok(items)
}

//! The driver calls that krec itself makes, as a table of functions.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::{mem, ptr};

use super::attributes::LaunchConfig;
use super::status::{self, Status};
use super::sys::*;
use crate::{Error, Result};

/// Makes the table and a checked method for each signature. An enum is declared as its integer.
macro_rules! calls {
    ($(fn $name:ident($($argument:ident: $type:ty),*);)*) => {
        /// The driver's functions. A call to one that it lacks fails as not supported.
        #[expect(non_snake_case, reason = "these are the driver's names")]
        pub struct Driver {
            $($name: Option<unsafe extern "C" fn($($type),*) -> Status>,)*
        }

        #[expect(non_snake_case, clippy::too_many_arguments, reason = "these are the driver's")]
        impl Driver {
            /// Fills the table.
            ///
            /// # Safety
            ///
            /// `find` returns null or the driver's export of that name, which stays loaded.
            pub unsafe fn new(mut find: impl FnMut(&CStr) -> *mut c_void) -> Self {
                Self {
                    $($name: {
                        let name = concat!(stringify!($name), "\0").as_bytes();
                        let found = find(CStr::from_bytes_with_nul(name).expect("one NUL"));
                        // SAFETY: by the caller's promise it is null or has this signature.
                        unsafe {
                            mem::transmute::<
                                *mut c_void,
                                Option<unsafe extern "C" fn($($type),*) -> Status>,
                            >(found)
                        }
                    },)*
                }
            }

            $(
                /// Calls the driver's function of this name.
                ///
                /// # Safety
                ///
                /// The arguments are as cuda.h requires.
                pub unsafe fn $name(&self, $($argument: $type),*) -> Result<()> {
                    // SAFETY: the caller vouches for the arguments.
                    let status = self.$name.map(|call| unsafe { call($($argument),*) });
                    self.check(stringify!($name), status.unwrap_or(status::NOT_SUPPORTED))
                }
            )*
        }
    };
}

calls! {
    fn cuInit(flags: c_uint);
    fn cuDriverGetVersion(version: *mut c_int);
    fn cuGetErrorName(status: Status, name: *mut *const c_char);

    fn cuDeviceGet(device: *mut CUdevice, ordinal: c_int);
    fn cuDeviceGetCount(count: *mut c_int);
    fn cuDeviceGetName(name: *mut c_char, length: c_int, device: CUdevice);
    fn cuDeviceGetAttribute(value: *mut c_int, attribute: c_uint, device: CUdevice);
    fn cuDeviceTotalMem_v2(bytes: *mut usize, device: CUdevice);
    fn cuDevicePrimaryCtxRetain(context: *mut CUcontext, device: CUdevice);
    fn cuDevicePrimaryCtxRelease_v2(device: CUdevice);
    fn cuDevicePrimaryCtxGetState(device: CUdevice, flags: *mut c_uint, active: *mut c_int);

    fn cuCtxGetCurrent(context: *mut CUcontext);
    fn cuCtxPushCurrent_v2(context: CUcontext);
    fn cuCtxPopCurrent_v2(context: *mut CUcontext);
    fn cuCtxGetDevice(device: *mut CUdevice);
    fn cuCtxGetFlags(flags: *mut c_uint);
    fn cuCtxSetFlags(flags: c_uint);
    fn cuCtxGetLimit(value: *mut usize, limit: c_uint);
    fn cuCtxSetLimit(limit: c_uint, value: usize);
    fn cuThreadExchangeStreamCaptureMode(mode: *mut c_uint);

    fn cuStreamCreate(stream: *mut CUstream, flags: c_uint);
    fn cuStreamQuery(stream: CUstream);
    fn cuStreamGetCtx(stream: CUstream, context: *mut CUcontext);
    fn cuStreamIsCapturing(stream: CUstream, state: *mut c_uint);
    fn cuEventCreate(event: *mut CUevent, flags: c_uint);
    fn cuEventRecord(event: CUevent, stream: CUstream);
    fn cuEventQuery(event: CUevent);
    fn cuEventElapsedTime(milliseconds: *mut f32, start: CUevent, end: CUevent);
    fn cuEventDestroy_v2(event: CUevent);

    fn cuMemAlloc_v2(address: *mut CUdeviceptr, size: usize);
    fn cuMemFree_v2(address: CUdeviceptr);
    fn cuMemHostAlloc(memory: *mut *mut c_void, size: usize, flags: c_uint);
    fn cuMemcpyAsync(to: CUdeviceptr, from: CUdeviceptr, size: usize, stream: CUstream);
    fn cuMemcpyPeerAsync(
        to: CUdeviceptr, to_context: CUcontext, from: CUdeviceptr, from_context: CUcontext,
        size: usize, stream: CUstream);
    fn cuMemsetD8Async(to: CUdeviceptr, byte: u8, size: usize, stream: CUstream);
    fn cuMemGetAddressRange_v2(base: *mut CUdeviceptr, size: *mut usize, address: CUdeviceptr);
    fn cuPointerGetAttributes(
        count: c_uint, attributes: *const c_uint, values: *const *mut c_void, address: CUdeviceptr);
    fn cuPointerSetAttribute(value: *const c_void, attribute: c_uint, address: CUdeviceptr);
    fn cuPointerGetAttribute(value: *mut c_void, attribute: c_uint, address: CUdeviceptr);

    fn cuMemGetAllocationGranularity(
        granule: *mut usize, properties: *const CUmemAllocationProp, option: c_uint);
    fn cuMemAddressReserve(
        address: *mut CUdeviceptr, size: usize, alignment: usize, hint: CUdeviceptr, flags: u64);
    fn cuMemAddressFree(address: CUdeviceptr, size: usize);
    fn cuMemCreate(
        handle: *mut u64, size: usize, properties: *const CUmemAllocationProp, flags: u64);
    fn cuMemRelease(handle: u64);
    fn cuMemMap(address: CUdeviceptr, size: usize, offset: usize, handle: u64, flags: u64);
    fn cuMemUnmap(address: CUdeviceptr, size: usize);
    fn cuMemSetAccess(
        address: CUdeviceptr, size: usize, access: *const CUmemAccessDesc, count: usize);

    fn cuModuleLoadDataEx(
        module: *mut CUmodule, image: *const c_void,
        count: c_uint, options: *mut c_uint, values: *mut *mut c_void);
    fn cuModuleUnload(module: CUmodule);
    fn cuModuleGetFunction(function: *mut CUfunction, module: CUmodule, name: *const c_char);
    fn cuModuleGetGlobal_v2(
        address: *mut CUdeviceptr, size: *mut usize, module: CUmodule, name: *const c_char);
    fn cuLibraryGetGlobal(
        address: *mut CUdeviceptr, size: *mut usize, library: CUlibrary, name: *const c_char);
    fn cuLibraryGetModule(module: *mut CUmodule, library: CUlibrary);
    fn cuLinkCreate_v2(
        count: c_uint, options: *mut c_uint, values: *mut *mut c_void, link: *mut CUlinkState);
    fn cuLinkAddData_v2(
        link: CUlinkState, kind: c_uint, data: *const c_void, size: usize, name: *const c_char,
        count: c_uint, options: *mut c_uint, values: *mut *mut c_void);
    fn cuLinkComplete(link: CUlinkState, cubin: *mut *mut c_void, size: *mut usize);
    fn cuLinkDestroy(link: CUlinkState);

    fn cuKernelGetFunction(function: *mut CUfunction, kernel: CUkernel);
    fn cuKernelGetName(name: *mut *const c_char, kernel: CUkernel);
    fn cuKernelGetLibrary(library: *mut CUlibrary, kernel: CUkernel);
    fn cuFuncGetName(name: *mut *const c_char, function: CUfunction);
    fn cuFuncGetModule(module: *mut CUmodule, function: CUfunction);
    fn cuFuncLoad(function: CUfunction);
    fn cuFuncGetParamInfo(function: CUfunction, index: usize, offset: *mut usize, size: *mut usize);
    fn cuFuncGetAttribute(value: *mut c_int, attribute: c_uint, function: CUfunction);
    fn cuFuncSetAttribute(function: CUfunction, attribute: c_uint, value: c_int);

    fn cuLaunchKernel(
        function: CUfunction, grid_x: c_uint, grid_y: c_uint, grid_z: c_uint,
        block_x: c_uint, block_y: c_uint, block_z: c_uint, shared_bytes: c_uint,
        stream: CUstream, parameters: *mut *mut c_void, extra: *mut *mut c_void);
    fn cuLaunchKernelEx(
        config: *const LaunchConfig, function: CUfunction,
        parameters: *mut *mut c_void, extra: *mut *mut c_void);
}

impl Driver {
    fn check(&self, call: &str, status: Status) -> Result<()> {
        if status == status::SUCCESS {
            return Ok(());
        }
        let mut name = ptr::null();
        // SAFETY: the driver leaves `name` null or points it at a static string.
        let name = self.cuGetErrorName.and_then(|get_name| unsafe {
            get_name(status, &mut name);
            (!name.is_null()).then(|| CStr::from_ptr(name).to_string_lossy())
        });
        let name = name.unwrap_or_else(|| format!("CUDA error {status}").into());
        let kind = status::kind(status);
        let message = match kind {
            // Any call reports a kernel's fault, so naming this one would mislead.
            crate::ErrorKind::Fault => name.into(),
            _ => format!("{call} gave {name}"),
        };
        Err(Error { kind, message, status: Some(status) })
    }

    /// Whether all the work on `stream` is done.
    ///
    /// # Safety
    ///
    /// `stream` is alive, or is a default stream of the current context.
    pub unsafe fn is_idle(&self, stream: CUstream) -> Result<bool> {
        // SAFETY: as the caller promises.
        ready(unsafe { self.cuStreamQuery(stream) })
    }
}

/// Turns the answer to a query into whether the work is done.
pub(super) fn ready(answer: Result<()>) -> Result<bool> {
    match answer {
        Err(error) if error.status == Some(status::NOT_READY) => Ok(false),
        answer => answer.map(|()| true),
    }
}

//! Opens Intel's OpenCL runtime for the CPU, the first time that it is needed.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::mem::{self, MaybeUninit};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::ptr::{null, null_mut};
use std::sync::LazyLock;

use object::elf::{DT_FINI_ARRAYSZ, DT_NULL};

use crate::error::{Result, complaint, require};
use crate::memory::pages::{READ_WRITE, protect};
use crate::process::{library, without_signals};

/// Any of OpenCL's handles.
pub type Raw = usize;
type Code = *mut i32;
type Sizes = *const usize;
type Text = *const c_char;
type Unused = *const c_void;

macro_rules! functions {
    ($($name:ident($($argument:ty),*) -> $result:ty;)*) => {
        #[allow(non_snake_case)]
        pub struct Runtime {
            pub device: Raw,
            pub context: Raw,
            $(pub $name: unsafe extern "C" fn($($argument),*) -> $result,)*
        }

        /// # Safety
        ///
        /// `library` is an open OpenCL runtime.
        unsafe fn look_up(library: *mut c_void) -> Result<Runtime> {
            Ok(Runtime { device: 0, context: 0, $($name: {
                type Function = unsafe extern "C" fn($($argument),*) -> $result;
                let name = concat!(stringify!($name), "\0");
                // SAFETY: the name ends in a zero, and the type is the one in OpenCL's headers.
                unsafe {
                    let address = libc::dlsym(library, name.as_ptr().cast());
                    require!(!address.is_null(), DependencyUnavailable, "OpenCL lacks {name:?}");
                    mem::transmute::<*mut c_void, Function>(address)
                }
            },)* })
        }
    };
}

functions! {
    clGetPlatformIDs(u32, *mut Raw, *mut u32) -> i32;
    clGetDeviceIDs(Raw, u64, u32, *mut Raw, *mut u32) -> i32;
    clCreateContext(Unused, u32, *const Raw, Unused, Unused, Code) -> Raw;
    clCreateCommandQueueWithProperties(Raw, Raw, *const u64, Code) -> Raw;
    clCreateProgramWithIL(Raw, *const u8, usize, Code) -> Raw;
    clCreateProgramWithBinary(Raw, u32, *const Raw, Sizes, *const *const u8, Code, Code) -> Raw;
    clSetProgramSpecializationConstant(Raw, u32, usize, *const u8) -> i32;
    clBuildProgram(Raw, u32, *const Raw, Text, Unused, Unused) -> i32;
    clCompileProgram(Raw, u32, *const Raw, Text, u32, Unused, Unused, Unused, Unused) -> i32;
    clLinkProgram(Raw, u32, *const Raw, Text, u32, *const Raw, Unused, Unused, Code) -> Raw;
    clGetProgramInfo(Raw, u32, usize, *mut c_void, *mut usize) -> i32;
    clGetProgramBuildInfo(Raw, Raw, u32, usize, *mut u8, *mut usize) -> i32;
    clGetDeviceGlobalVariablePointerINTEL(Raw, Raw, Text, *mut usize, *mut usize) -> i32;
    clReleaseProgram(Raw) -> i32;
    clCreateKernel(Raw, Text, Code) -> Raw;
    clGetKernelInfo(Raw, u32, usize, *mut u32, *mut usize) -> i32;
    clGetKernelWorkGroupInfo(Raw, Raw, u32, usize, *mut usize, *mut usize) -> i32;
    clSetKernelArg(Raw, u32, usize, *const u8) -> i32;
    clSetKernelArgMemPointerINTEL(Raw, u32, usize) -> i32;
    clReleaseKernel(Raw) -> i32;
    clEnqueueNDRangeKernel(Raw, Raw, u32, Sizes, Sizes, Sizes, u32, Unused, Unused) -> i32;
}

/// Where `scripts/sim` puts the runtime, and the library that is built from `opencl.c`.
pub fn folder() -> PathBuf {
    library().with_file_name("opencl")
}

pub fn runtime() -> Result<&'static Runtime> {
    static RUNTIME: LazyLock<Result<Runtime>> = LazyLock::new(|| without_signals(start));
    RUNTIME.as_ref().map_err(Clone::clone)
}

/// Complains unless an OpenCL call has succeeded.
pub fn check(code: i32, what: impl std::fmt::Display) -> Result {
    require!(code == 0, Unknown, "OpenCL refuses {what} with error {code}");
    Ok(())
}

fn start() -> Result<Runtime> {
    const CL_DEVICE_TYPE_CPU: u64 = 2;
    let path = CString::new(folder().join("libopencl.so").into_os_string().into_vec());
    let path = path.map_err(|cause| complaint!(DependencyUnavailable, "{cause}"))?;
    // SAFETY: the library is the runtime, and the calls are made as OpenCL's specification says.
    unsafe {
        let library = libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_DEEPBIND);
        require!(
            !library.is_null(),
            DependencyUnavailable,
            "{:?}",
            CStr::from_ptr(libc::dlerror())
        );
        let mut cl = look_up(library)?;
        disarm_destructors(cl.clGetPlatformIDs as *const c_void);
        let mut platform = 0;
        check((cl.clGetPlatformIDs)(1, &mut platform, null_mut()), "its platform")?;
        let mut code =
            (cl.clGetDeviceIDs)(platform, CL_DEVICE_TYPE_CPU, 1, &mut cl.device, null_mut());
        check(code, "its device")?;
        cl.context = (cl.clCreateContext)(null(), 1, &cl.device, null(), null(), &mut code);
        check(code, "a context")?;
        Ok(cl)
    }
}

/// Keeps the library that holds `function` from shutting down at exit, where it would wait for
/// kernels that never end.
///
/// # Safety
///
/// `function` lies in a loaded library.
unsafe fn disarm_destructors(function: *const c_void) {
    const RTLD_DL_LINKMAP: c_int = 2;
    /// The public start of glibc's `struct link_map`.
    #[repr(C)]
    struct LinkMap {
        base: usize,
        name: Text,
        dynamic: *mut (i64, u64),
    }
    let (mut info, mut map) = (MaybeUninit::uninit(), null_mut::<LinkMap>());
    // SAFETY: the dynamic section is a list of tags and values that ends in `DT_NULL`, and glibc
    // reads this value only at exit.
    unsafe {
        libc::dladdr1(function, info.as_mut_ptr(), (&raw mut map).cast(), RTLD_DL_LINKMAP);
        let mut entry = (*map).dynamic;
        while (*entry).0 != DT_NULL.0 {
            if (*entry).0 == DT_FINI_ARRAYSZ.0 {
                protect(&(entry as usize..entry.add(1) as usize), READ_WRITE);
                (*entry).1 = 0;
            }
            entry = entry.add(1);
        }
    }
}

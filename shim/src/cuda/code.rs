//! Loading and unloading code, and finding functions in it.
//!
//! The linker needs no hook: what `cuLinkComplete` returns is then loaded like any other image.

use std::ffi::{CStr, OsStr, c_char, c_uint, c_void};
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;
use std::{fs, slice};

use krec_capture::{Address, Attribute, Range, Size};
use krec_device::cuda::attributes::record_jit_options;
use krec_device::cuda::sys::{
    CUdeviceptr, CUfunction, CUkernel, CUlibrary, CUlibraryOption, CUmodule,
};
use krec_image::cuda::{WRAPPER_MAGIC, Wrapper, extent};

use super::functions::{Entry, Owner, name};
use super::{Cuda, afterwards, array, between_captures};
use crate::hook::{Call, Status};
use crate::recorder::image::{Image, Part};

type Values = *mut *mut c_void;
type Parts = Result<Vec<Part>, String>;

/// The images that `start` stands for: itself, or those that the runtime's wrapper there points to.
///
/// # Safety
///
/// The driver has just loaded it.
unsafe fn in_memory(start: *const c_void, keep: impl Fn(&[u8]) -> Part) -> Parts {
    // SAFETY: no image is shorter than a magic number. The driver has read all that is read here.
    unsafe {
        let is_wrapper = start.cast::<u32>().read_unaligned() == WRAPPER_MAGIC;
        let starts = match is_wrapper.then(|| Wrapper::parse(&*start.cast())) {
            None => vec![start.cast::<u8>()],
            Some(None) => return Err("it is in a wrapper of an unknown version".into()),
            Some(Some(Wrapper { fatbin, prelinked, .. })) => {
                let list = (prelinked != 0).then_some(prelinked as *const *const u8).into_iter();
                let listed = list.flat_map(|list| (0..).map(move |index| *list.add(index)));
                [fatbin as *const u8]
                    .into_iter()
                    .chain(listed.take_while(|at| !at.is_null()))
                    .collect()
            }
        };
        let part = |start: *const u8| {
            let read = |offset, length| slice::from_raw_parts(start.add(offset), length);
            extent(read).map(|size| keep(read(0, size))).map_err(|error| error.to_string())
        };
        starts.into_iter().map(part).collect()
    }
}

/// # Safety
///
/// `path` is a C string.
unsafe fn in_file(path: *const c_char) -> Parts {
    // SAFETY: as the caller promises.
    let path = OsStr::from_bytes(unsafe { CStr::from_ptr(path) }.to_bytes());
    let bytes = fs::read(path).map_err(|error| format!("{}: {error}", path.display()))?;
    Ok(vec![Part::Copied(bytes)])
}

impl Cuda {
    fn add_module(&self, module: CUmodule, parts: Parts, options: Vec<Attribute>) {
        let image = parts.map(|parts| Arc::new(Image::new(parts, options)));
        let context = Some(self.current_handle().addr());
        self.functions.add_owner(module.addr(), Owner { image, library: None, context });
    }

    fn add_library(&self, library: CUlibrary, parts: Parts, options: Vec<Attribute>) {
        let image = parts.map(|parts| Arc::new(Image::new(parts, options)));
        let owner = Owner { image, library: Some(library.addr()), context: None };
        self.functions.add_owner(library.addr(), owner);
    }

    fn add_function(&self, handle: usize, entry: Entry) {
        if self.functions.add(handle, entry) {
            self.recorder.forget_functions();
        }
    }
}

pub unsafe fn module_from_file(call: &Call, module: *mut CUmodule, path: *const c_char) -> Status {
    // SAFETY: the driver has accepted the path and written the handle.
    afterwards(call, |cuda| unsafe { cuda.add_module(*module, in_file(path), Vec::new()) })
}

pub unsafe fn module_from_memory(
    call: &Call,
    module: *mut CUmodule,
    image: *const c_void,
) -> Status {
    // SAFETY: this is the same call with no options.
    unsafe { module_with_options(call, module, image, 0, std::ptr::null(), std::ptr::null_mut()) }
}

/// A module's image is always copied. The driver does as much, and a module may outlive the library
/// that it came from.
pub unsafe fn module_with_options(
    call: &Call,
    module: *mut CUmodule,
    image: *const c_void,
    count: c_uint,
    options: *const c_uint,
    values: Values,
) -> Status {
    // SAFETY: both arrays have `count` entries. They are read first as the driver overwrites some.
    let options = unsafe { record_jit_options(array(options, count), array(values, count)) };
    let copy = |bytes: &[u8]| Part::Copied(bytes.into());
    // SAFETY: the driver has loaded the image and written the handle.
    afterwards(call, |cuda| unsafe { cuda.add_module(*module, in_memory(image, copy), options) })
}

#[expect(clippy::too_many_arguments, reason = "these are the driver's")]
pub unsafe fn library_from_memory(
    call: &Call,
    library: *mut CUlibrary,
    image: *const c_void,
    jit_options: *const c_uint,
    jit_values: Values,
    jit_count: c_uint,
    options: *const c_uint,
    values: Values,
    count: c_uint,
) -> Status {
    const PRESERVED: c_uint = CUlibraryOption::CU_LIBRARY_BINARY_IS_PRESERVED as c_uint;
    // SAFETY: each array has its count of entries, and then the driver has loaded the image.
    unsafe {
        let jit = record_jit_options(array(jit_options, jit_count), array(jit_values, jit_count));
        let mut options = array(options, count).iter().zip(array(values, count));
        let preserved = options.any(|(&option, value)| option == PRESERVED && !value.is_null());
        let keep = |bytes: &[u8]| {
            if preserved { Part::Preserved(bytes) } else { Part::borrow_or_copy(bytes) }
        };
        afterwards(call, |cuda| cuda.add_library(*library, in_memory(image, keep), jit))
    }
}

#[expect(clippy::too_many_arguments, reason = "these are the driver's")]
pub unsafe fn library_from_file(
    call: &Call,
    library: *mut CUlibrary,
    path: *const c_char,
    jit_options: *const c_uint,
    jit_values: Values,
    jit_count: c_uint,
    _options: *const c_uint,
    _values: Values,
    _count: c_uint,
) -> Status {
    // SAFETY: both arrays have `jit_count` entries, and then the driver has accepted the path.
    unsafe {
        let jit = record_jit_options(array(jit_options, jit_count), array(jit_values, jit_count));
        afterwards(call, |cuda| cuda.add_library(*library, in_file(path), jit))
    }
}

pub unsafe fn unload(call: &Call, owner: *mut c_void) -> Status {
    between_captures(call, |cuda| {
        let image = cuda.functions.image(owner.addr());
        // Once the call is made, another thread may be given the same handles.
        let forgotten = cuda.functions.take_owner(owner.addr());
        cuda.recorder.forget_functions();
        match (call.forward(), image) {
            (0, Some(image)) => cuda.recorder.memory.forget_image(image.serial),
            (0, None) => {}
            _ => cuda.functions.restore(forgotten),
        }
        call.forward()
    })
}

pub unsafe fn module_of_library(call: &Call, module: *mut CUmodule, library: CUlibrary) -> Status {
    afterwards(call, |cuda| {
        if let Some(owner) = cuda.functions.owner(library.addr()) {
            let context = Some(cuda.current_handle().addr());
            // SAFETY: the driver has just written there.
            cuda.functions.add_owner(unsafe { *module }.addr(), Owner { context, ..owner });
        }
    })
}

pub unsafe fn function_of_module(
    call: &Call,
    function: *mut CUfunction,
    module: CUmodule,
    text: *const c_char,
) -> Status {
    afterwards(call, |cuda| {
        // SAFETY: the driver has accepted the name and written the handle.
        let (handle, name) = unsafe { (*function, name(text)) };
        let context = cuda.functions.owner(module.addr()).and_then(|owner| owner.context);
        let context = context.or(Some(cuda.current_handle().addr()));
        cuda.add_function(handle.addr(), Entry { name, owner: module.addr(), context });
    })
}

pub unsafe fn kernel_of_library(
    call: &Call,
    kernel: *mut CUkernel,
    library: CUlibrary,
    text: *const c_char,
) -> Status {
    afterwards(call, |cuda| {
        // SAFETY: the driver has accepted the name and written the handle.
        let (handle, name) = unsafe { (*kernel, name(text)) };
        cuda.add_function(handle.addr(), Entry { name, owner: library.addr(), context: None });
    })
}

/// The size is asked for again, as the application need not have asked.
pub unsafe fn global(
    call: &Call,
    out: *mut CUdeviceptr,
    _size: *mut usize,
    owner: *mut c_void,
    name: *const c_char,
) -> Status {
    afterwards(call, |cuda| {
        let (Some(image), Some(context)) = (cuda.functions.image(owner.addr()), cuda.current())
        else {
            return;
        };
        let (driver, mut address, mut size) = (&cuda.driver, 0, 0);
        // SAFETY: the driver has just accepted the handle and the name, and writes to locals.
        let found = unsafe {
            match call.name {
                "cuLibraryGetGlobal" => {
                    driver.cuLibraryGetGlobal(&mut address, &mut size, owner.cast(), name)
                }
                _ => driver.cuModuleGetGlobal_v2(&mut address, &mut size, owner.cast(), name),
            }
        };
        if found.is_ok() && !out.is_null() {
            let range = Range::new(Address(address), Size(size as u64));
            cuda.recorder.memory.track_global(range, context, image.serial);
        }
    })
}

pub unsafe fn function_of_kernel(
    call: &Call,
    function: *mut CUfunction,
    kernel: CUkernel,
) -> Status {
    afterwards(call, |cuda| {
        if let Some(entry) = cuda.entry(kernel.cast()) {
            let context = Some(cuda.current_handle().addr());
            // SAFETY: the driver has just written there.
            cuda.add_function(unsafe { *function }.addr(), Entry { context, ..entry });
        }
    })
}

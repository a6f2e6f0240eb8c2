//! The table that leads from a function handle to its name and its image.

use std::collections::HashMap;
use std::ffi::{CStr, c_char};
use std::ptr;
use std::sync::Arc;

use krec_device::cuda::sys::{CUcontext, CUfunction, CUlibrary};
use parking_lot::RwLock;

use super::Cuda;
use crate::recorder::image::Image;

/// Handles are kept as numbers. The driver's kinds of handle are all pointers, so none collide.
#[derive(Default)]
pub struct Functions {
    owners: RwLock<HashMap<usize, Owner>>,
    entries: RwLock<HashMap<usize, Entry>>,
}

/// A module or a library.
#[derive(Clone)]
pub struct Owner {
    /// Its image, or why that could not be kept.
    pub image: Result<Arc<Image>, String>,
    /// The library that it is, or that it is a module of.
    pub library: Option<usize>,
    /// The context of a module. A library has none.
    pub context: Option<usize>,
}

/// A `CUfunction`, or a `CUkernel`, which may be launched in a function's place.
#[derive(Clone, PartialEq)]
pub struct Entry {
    pub name: Arc<str>,
    pub owner: usize,
    /// The context of a function. A kernel has none.
    pub context: Option<usize>,
}

impl Functions {
    pub fn add_owner(&self, handle: usize, owner: Owner) {
        self.owners.write().insert(handle, owner);
    }

    pub fn owner(&self, handle: usize) -> Option<Owner> {
        self.owners.read().get(&handle).cloned()
    }

    pub fn image(&self, owner: usize) -> Option<Arc<Image>> {
        self.owner(owner)?.image.ok()
    }

    /// Returns whether the handle meant something else before.
    pub fn add(&self, handle: usize, entry: Entry) -> bool {
        self.entries.write().insert(handle, entry.clone()).is_some_and(|old| old != entry)
    }

    /// Takes out a module, or a library and its modules, with their functions.
    pub fn take_owner(&self, handle: usize) -> Self {
        let (mut owners, mut entries) = (self.owners.write(), self.entries.write());
        let is_gone =
            |&key: &usize, owner: &mut Owner| key == handle || owner.library == Some(handle);
        let owners: HashMap<_, _> = owners.extract_if(is_gone).collect();
        let entries = entries
            .extract_if(|_, entry| entry.owner == handle || owners.contains_key(&entry.owner));
        Self { entries: RwLock::new(entries.collect()), owners: RwLock::new(owners) }
    }

    /// Puts back what was taken out for a call that then failed.
    pub fn restore(&self, taken: Self) {
        self.owners.write().extend(taken.owners.into_inner());
        self.entries.write().extend(taken.entries.into_inner());
    }

    pub fn forget_context(&self, context: CUcontext) {
        self.owners.write().retain(|_, owner| owner.context != Some(context.addr()));
        self.entries.write().retain(|_, entry| entry.context != Some(context.addr()));
    }
}

/// # Safety
///
/// `name` is a C string.
pub unsafe fn name(name: *const c_char) -> Arc<str> {
    // SAFETY: as the caller promises.
    unsafe { CStr::from_ptr(name) }.to_string_lossy().into()
}

impl Cuda {
    /// What `handle` is. One that no hook has seen, as from `cuModuleEnumerateFunctions`, is put to
    /// the driver, which refuses a handle of the wrong kind.
    pub(super) fn entry(&self, handle: CUfunction) -> Option<Entry> {
        if let Some(entry) = self.functions.entries.read().get(&handle.addr()) {
            return Some(entry.clone());
        }
        let (driver, mut text) = (&self.driver, ptr::null());
        let (mut module, mut library): (_, CUlibrary) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: the application passes this handle to the driver too, which writes to locals.
        unsafe {
            if driver.cuFuncGetName(&mut text, handle).is_ok() {
                // Without its module the function can still be named in the report.
                let _ = driver.cuFuncGetModule(&mut module, handle);
                let context = Some(self.current_handle().addr());
                return Some(Entry { name: name(text), owner: module.addr(), context });
            }
            driver.cuKernelGetName(&mut text, handle.cast()).ok()?;
            let _ = driver.cuKernelGetLibrary(&mut library, handle.cast());
            Some(Entry { name: name(text), owner: library.addr(), context: None })
        }
    }
}

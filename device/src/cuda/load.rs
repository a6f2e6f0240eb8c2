//! Loads a captured CUDA image.
//!
//! An image has several parts when NVIDIA's runtime passed a version 2 wrapper: the linked fatbin,
//! then the fatbins that it was linked from, which are linked again where the first has no code.

use std::ffi::{CStr, c_uint, c_void};
use std::ptr;
use std::time::Duration;

use krec_capture::{Attribute, Range};
use krec_image::Contents;

use super::attributes::replay_jit_options;
use super::sys::CUjit_option::{CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
use super::sys::{CUjitInputType, CUlinkState, CUmodule};
use super::{Context, Function};
use crate::handles::HandleMaker;
use crate::streams::StreamDevice;
use crate::table::{c_string, terminated};
use crate::{ErrorKind, Kernel, Launch, Limits, Result};

fn split<'a>(parts: &'a [&'a [u8]]) -> Result<(&'a [u8], &'a [&'a [u8]])> {
    let split = parts.split_first().map(|(first, rest)| (*first, rest));
    split.ok_or_else(|| ErrorKind::BadImage.because("the image is empty"))
}

/// Whether the driver links `prelinked` in place of the first part, which reads as `linked`.
fn must_link(linked: &krec_image::Result<Contents>, prelinked: &[&[u8]]) -> bool {
    !prelinked.is_empty() && !linked.as_ref().is_ok_and(|contents| !contents.kernels.is_empty())
}

pub(super) fn inspect(parts: &[&[u8]], sm: u32) -> Result<Contents> {
    let (first, prelinked) = split(parts)?;
    let linked = krec_image::cuda::read(first, sm);
    if !must_link(&linked, prelinked) {
        return Ok(linked?);
    }
    let mut all = Contents::default();
    for part in prelinked {
        let Contents { kernels, globals } = krec_image::cuda::read(part, sm)?;
        all.kernels.extend(kernels);
        all.globals.extend(globals);
    }
    // A weak or template variable is defined in each part that uses it.
    all.globals.sort_by(|one, other| one.name.cmp(&other.name));
    all.globals.dedup_by(|one, other| one.name == other.name);
    Ok(all)
}

/// A function whose module krec loaded, and so unloads.
pub(super) struct LoadedKernel<'a> {
    function: Function<'a>,
    _module: Module<'a>,
}

struct Module<'a> {
    context: &'a Context,
    handle: CUmodule,
}

impl<'a> LoadedKernel<'a> {
    pub fn new(
        context: &'a Context,
        parts: &[&[u8]],
        options: &[Attribute],
        name: &str,
    ) -> Result<Self> {
        let (_entered, name) = (context.enter()?, c_string(name)?);
        let (first, prelinked) = split(parts)?;
        let module = if must_link(&krec_image::cuda::read(first, context.sm), prelinked) {
            Module::link(context, prelinked, options)?
        } else {
            // SAFETY: the copy is aligned, and ends in a NUL in case it is PTX.
            unsafe { Module::load(context, terminated(first).as_ptr().cast(), options) }?
        };
        let mut handle = ptr::null_mut();
        // SAFETY: the module is loaded, and outlives the function since fields drop in order.
        let function = unsafe {
            context.driver.cuModuleGetFunction(&mut handle, module.handle, name.as_ptr())?;
            Function::new(context, module.handle, handle)?
        };
        Ok(Self { function, _module: module })
    }
}

impl<'a> Module<'a> {
    /// # Safety
    ///
    /// `image` points to a whole image.
    unsafe fn load(
        context: &'a Context,
        image: *const c_void,
        options: &[Attribute],
    ) -> Result<Self> {
        let (mut ids, mut values) = replay_jit_options(options);
        // Only the compiler's log says which line of edited PTX is wrong.
        let mut log = [0_u8; 4096];
        ids.extend(
            [CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES].map(|id| id as c_uint),
        );
        values.extend([log.as_mut_ptr().cast(), log.len() as *mut c_void]);
        let (count, mut handle) = (ids.len() as c_uint, ptr::null_mut());
        let (ids, values) = (ids.as_mut_ptr(), values.as_mut_ptr());
        // SAFETY: both arrays have `count` entries, the log has the size that they give, and the
        // caller vouches for the image.
        let loaded =
            unsafe { context.driver.cuModuleLoadDataEx(&mut handle, image, count, ids, values) };
        let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
        loaded.map(|()| Self { context, handle }).map_err(|error| error.with_log(log.trim()))
    }

    fn link(context: &'a Context, fatbins: &[&[u8]], options: &[Attribute]) -> Result<Self> {
        let driver = context.driver;
        let (mut ids, mut values) = replay_jit_options(options);
        let mut link: CUlinkState = ptr::null_mut();
        let add = |link, fatbin: &[u8]| {
            let kind = CUjitInputType::CU_JIT_INPUT_FATBINARY as c_uint;
            let (copy, name) = (terminated(fatbin), ptr::null());
            let (data, none) = (copy.as_ptr().cast(), ptr::null_mut());
            // SAFETY: the link is open, and the driver keeps no reference to the data.
            unsafe {
                driver.cuLinkAddData_v2(link, kind, data, fatbin.len(), name, 0, none, none.cast())
            }
        };
        // SAFETY: the option arrays outlive the link, and the cubin is the link's until it goes.
        unsafe {
            let count = ids.len() as c_uint;
            driver.cuLinkCreate_v2(count, ids.as_mut_ptr(), values.as_mut_ptr(), &mut link)?;
            let mut cubin = ptr::null_mut();
            let module = (fatbins.iter().try_for_each(|fatbin| add(link, fatbin)))
                .and_then(|()| driver.cuLinkComplete(link, &mut cubin, &mut 0))
                .and_then(|()| Self::load(context, cubin, &[]));
            driver.cuLinkDestroy(link)?;
            module
        }
    }
}

impl Drop for Module<'_> {
    fn drop(&mut self) {
        if let Ok(_entered) = self.context.enter() {
            // SAFETY: krec loaded the module, and nothing refers to it any more.
            let _ = unsafe { self.context.driver.cuModuleUnload(self.handle) };
        }
    }
}

impl Kernel for LoadedKernel<'_> {
    fn global(&self, name: &str) -> Result<Range> {
        self.function.global(name)
    }

    fn limits(&self) -> Result<Limits> {
        self.function.limits()
    }

    fn handle_maker(&self) -> Result<Box<dyn HandleMaker + '_>> {
        self.function.handle_maker()
    }

    unsafe fn launch(&self, launch: &Launch, timeout: Duration) -> Result<Duration> {
        // SAFETY: the caller's promise is the same.
        unsafe { self.function.launch(launch, timeout) }
    }
}

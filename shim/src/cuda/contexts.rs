//! The application's contexts, from their first use to their end.

use std::collections::HashMap;
use std::ffi::c_uint;
use std::ptr;
use std::sync::Arc;
use std::time::Duration;

use krec_device::cuda::sys::{CUcontext, CUdevice};
use krec_device::{Device, Result, cuda};
use parking_lot::{Mutex, RwLock};

use super::streams::Streams;
use super::{Cuda, between_captures, recording};
use crate::hook::{Call, Status};
use crate::recorder::backend::{self, Failure};

#[derive(Default)]
pub struct Contexts(RwLock<HashMap<usize, Arc<Context>>>);

pub struct Context {
    pub(super) cuda: &'static Cuda,
    pub device: cuda::Context,
    pub streams: Mutex<Streams>,
}

impl backend::Context for Context {
    fn device(&self) -> &dyn Device {
        &self.device
    }

    fn check_available(&self) -> std::result::Result<(), Failure> {
        self.cuda.graphs.check_none()
    }

    fn drain(&self, timeout: Duration, held: bool) -> std::result::Result<(), Failure> {
        self.wait_for_streams(timeout, held)
    }
}

impl Cuda {
    /// The handle of this thread's context; null if it has none.
    pub(super) fn current_handle(&self) -> CUcontext {
        let mut handle = ptr::null_mut();
        // SAFETY: the driver writes one handle, or fails and leaves it null.
        let _ = unsafe { self.driver.cuCtxGetCurrent(&mut handle) };
        handle
    }

    pub(super) fn current(&'static self) -> Option<Arc<Context>> {
        let handle = Some(self.current_handle()).filter(|handle| !handle.is_null())?;
        // SAFETY: the driver has just named it.
        unsafe { self.context(handle) }.ok()
    }

    /// # Safety
    ///
    /// The driver has just named or accepted `handle`.
    pub(super) unsafe fn context(&'static self, handle: CUcontext) -> Result<Arc<Context>> {
        if let Some(context) = self.contexts.0.read().get(&handle.addr()) {
            return Ok(context.clone());
        }
        // SAFETY: the context is alive, and `forget_context` drops this when it ends.
        let device = unsafe { cuda::Context::new(&self.driver, handle, self.recorder.timeout()) }?;
        let context = Arc::new(Context { cuda: self, device, streams: Mutex::default() });
        Ok(self.contexts.0.write().entry(handle.addr()).or_insert(context).clone())
    }

    pub(super) fn all_contexts(&self) -> Vec<Arc<Context>> {
        self.contexts.0.read().values().cloned().collect()
    }

    pub(super) fn handle_of(&self, context: &dyn backend::Context) -> Option<usize> {
        let contexts = self.contexts.0.read();
        let found = contexts.iter().find(|(_, known)| ptr::addr_eq(Arc::as_ptr(known), context));
        found.map(|(&handle, _)| handle)
    }

    /// Drops all that is known of a context that has been destroyed or reset.
    fn forget_context(&self, handle: CUcontext) {
        self.functions.forget_context(handle);
        self.recorder.forget_functions();
        let context = self.contexts.0.write().remove(&handle.addr());
        if let Some(context) = context {
            self.graphs.forget_context(handle, &context.streams);
            self.recorder.memory.forget_context(&*context);
        }
    }

    /// The primary context of `device`, if it is active. NVIDIA's runtime can retain one without
    /// passing a hook, so the driver is asked.
    fn active_primary(&self, device: CUdevice) -> Option<CUcontext> {
        let (mut active, mut handle) = (0, ptr::null_mut());
        // SAFETY: the driver writes to locals, and the reference that is taken is given back.
        unsafe {
            self.driver.cuDevicePrimaryCtxGetState(device, &mut 0, &mut active).ok()?;
            if active != 0 && self.driver.cuDevicePrimaryCtxRetain(&mut handle, device).is_ok() {
                let _ = self.driver.cuDevicePrimaryCtxRelease_v2(device);
            }
        }
        (!handle.is_null()).then_some(handle)
    }
}

/// `cuInit` is hooked so that the recorder starts, and reads its settings, at the first GPU call.
pub unsafe fn start(call: &Call, _flags: c_uint) -> Status {
    recording(call, |_| call.forward())
}

/// Peer access covers `cuMemAlloc` memory, and not what the arena has mapped in its place.
pub unsafe fn enable_peer_access(call: &Call, owner: CUcontext, _flags: c_uint) -> Status {
    between_captures(call, |cuda| {
        call.then(|| {
            // SAFETY: the driver has just accepted it.
            if let (Ok(owner), Some(user)) = (unsafe { cuda.context(owner) }, cuda.current()) {
                cuda.recorder.memory.share(&*owner, user);
            }
        })
    })
}

pub unsafe fn destroy(call: &Call, context: CUcontext) -> Status {
    between_captures(call, |cuda| call.then(|| cuda.forget_context(context)))
}

pub unsafe fn reset_primary(call: &Call, device: CUdevice) -> Status {
    end_primary(call, device, |_| true)
}

/// The last release resets the context.
pub unsafe fn release_primary(call: &Call, device: CUdevice) -> Status {
    end_primary(call, device, |cuda| cuda.active_primary(device).is_none())
}

fn end_primary(call: &Call, device: CUdevice, has_ended: impl FnOnce(&Cuda) -> bool) -> Status {
    between_captures(call, |cuda| {
        let primary = cuda.active_primary(device);
        call.then(|| {
            if let Some(primary) = primary.filter(|_| has_ended(cuda)) {
                cuda.forget_context(primary);
            }
        })
    })
}

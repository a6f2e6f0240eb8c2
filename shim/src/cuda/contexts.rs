//! Peer access, and the ways in which a context ends.

use std::ptr;

use krec_device::cuda::Driver;
use krec_device::cuda::sys::{CUcontext, CUdevice};

use super::{Call, Cuda};
use crate::hook::Status;
use crate::streamed::between_captures;
use crate::streamed::memory::ipc;

impl Cuda {
    fn end(&self, context: CUcontext) {
        self.forget_context(context.addr());
        ipc::close_all::<Driver>(context.addr(), |mapping| {
            let (start, size) = (mapping.start.0, mapping.size.as_usize());
            // SAFETY: the mapping is krec's, and belongs to no context. A refusal only leaks it.
            let _ = unsafe {
                (self.driver.cuMemUnmap(start, size))
                    .and_then(|()| self.driver.cuMemAddressFree(start, size))
            };
        });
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

pub unsafe fn enable_peer_access(call: &Call, owner: CUcontext) -> Status {
    // SAFETY: the driver has just accepted it.
    between_captures(call, |cuda| call.then(|| unsafe { cuda.share_with_current(owner as usize) }))
}

pub unsafe fn disable_peer_access(call: &Call, owner: CUcontext) -> Status {
    between_captures(call, |cuda| call.then(|| cuda.unshare_with_current(owner as usize)))
}

pub unsafe fn destroy(call: &Call, context: CUcontext) -> Status {
    between_captures(call, |cuda| call.then(|| cuda.end(context)))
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
                cuda.end(primary);
            }
        })
    })
}

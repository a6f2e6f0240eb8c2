//! Choosing and resetting a device, and peer access.

use std::ffi::c_int;
use std::time::Duration;

use krec_device::Sharing;
use krec_device::hip::Rocm;

use super::Call;
use crate::hook::Status;
use crate::recorder::Domain;
use crate::recorder::backend::Context;
use crate::streamed::memory::ipc;
use crate::streamed::{Vendor, afterwards, between_captures};

pub unsafe fn enable_peer_access(call: &Call, owner: c_int) -> Status {
    // SAFETY: the runtime has just accepted that device.
    between_captures(call, |hip| call.then(|| unsafe { hip.share_with_current(owner as usize) }))
}

/// From now on the device may use its peers' memory, so it must be known.
pub fn select(call: &Call) -> Status {
    afterwards(call, |hip| drop(hip.current()))
}

/// The reset drops the runtime's records of memory (`Device::Reset` in hip_device.cpp), so the
/// arena's is unmapped before it.
pub fn reset(call: &Call) -> Status {
    between_captures(call, |hip| {
        if let (Some(key), Some(context)) = (hip.driver.current(), hip.current()) {
            // Whatever this finds, the reset goes ahead.
            let _ = context.drain(Duration::MAX, false);
            ipc::close_all::<Rocm>(key, |mapping| drop(context.device.close(mapping)));
            hip.recorder.memory.mappings.forget_user(Domain::of(&*context));
            hip.forget_context(key);
        }
        call.forward()
    })
}

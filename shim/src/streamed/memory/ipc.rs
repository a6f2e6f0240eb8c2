//! Memory that is shared with another process by IPC handle.

use krec_capture::Address;

use crate::hook::{Call, Status};
use crate::recorder::Lifetime;
use crate::streamed::{Vendor, between_captures, recording};

pub unsafe fn export<V: Vendor>(call: &Call<V>, address: u64) -> Status {
    recording(call, |state| {
        state.recorder.export(call, Address(address));
        call.then(|| state.recorder.memory.mark_shared(Address(address)))
    })
}

/// For a call that gives an address to memory of another process's.
pub unsafe fn import<V: Vendor>(call: &Call<V>, out: *mut u64, lifetime: Lifetime) -> Status {
    between_captures(call, |state| {
        call.then(|| {
            if let Some(context) = state.current() {
                // SAFETY: the driver has just written there.
                state.recorder.memory.track_imported(Address(unsafe { *out }), context, lifetime);
            }
        })
    })
}

pub unsafe fn close<V: Vendor>(call: &Call<V>, address: u64) -> Status {
    between_captures(call, |state| {
        state.recorder.memory.untrack_imported(Address(address), || call.forward() == 0);
        call.forward()
    })
}

//! Allocating and freeing. The arena serves plain allocations; the rest is tracked.

pub mod ipc;
pub mod mapped;

use std::time::Duration;

use krec_capture::{Address, Api, BufferKind, Range, Size};
use krec_device::ErrorKind;
use krec_device::arena::ALIGNMENT;
use krec_device::streams::{Stream, StreamDevice};

use super::{State, Vendor, afterwards, between_captures, recording, status_of};
use crate::hook::{Call, Status};
use crate::recorder::backend::{Context, Failure};
use crate::recorder::{Lifetime, Place};

/// The driver's calls that the hooks on memory make themselves.
pub trait MemoryCalls: Vendor {
    const API: Api;

    /// Reserves addresses, at `hint` if they are free, and says whether the driver agreed.
    ///
    /// # Safety
    ///
    /// `out` has room for an address.
    unsafe fn reserve(&self, out: *mut u64, size: usize, alignment: usize, hint: Address) -> bool;

    /// Where the current device's kernels find the pinned memory at `host`.
    fn device_pointer(&self, host: u64) -> Option<u64>;
}

impl<V: Vendor> State<V> {
    /// Serves `size` bytes from the arena, unless the driver is the one to answer.
    pub fn serve(&'static self, size: usize) -> Option<u64> {
        let context = self.current().filter(|context| context.check_available().is_ok())?;
        // Memory that is reused takes no driver call, which would hide a kernel's fault.
        context.device.check().ok()?;
        self.recorder.memory.serve(context, Size(size as u64), ALIGNMENT).map(|address| address.0)
    }

    pub fn track(&'static self, kind: BufferKind, address: u64, size: usize) {
        self.track_for(Lifetime::Context, kind, address, size);
    }

    fn free_in_driver(&self, call: &Call<V>, address: Address) -> Status {
        if let Place::Driver = self.recorder.memory.locate(address) {
            self.recorder.memory.untrack(address, || call.forward() == 0);
            return call.forward();
        }
        // The driver is not asked, as it might take the address for that of the arena's mapping.
        self.driver.refuse_address()
    }

    fn track_for(&'static self, lifetime: Lifetime, kind: BufferKind, address: u64, size: usize) {
        if let Some(context) = self.current() {
            let range = Range::new(Address(address), Size(size as u64));
            self.recorder.memory.track(kind, range, context, lifetime);
        }
    }
}

pub unsafe fn allocate<V: Vendor>(call: &Call<V>, out: *mut u64, size: usize) -> Status {
    recording(call, |state| {
        // SAFETY: `out` is null, or where the application wants the address.
        unsafe {
            match (!out.is_null()).then(|| state.serve(size)).flatten() {
                Some(address) => *out = address,
                None => return call.then(|| state.track(BufferKind::Device, *out, size)),
            }
        }
        0
    })
}

fn track<V: Vendor>(call: &Call<V>, kind: BufferKind, out: *mut u64, size: usize) -> Status {
    // SAFETY: the driver has just written there.
    afterwards(call, |state| state.track(kind, unsafe { *out }, size))
}

/// Device memory with properties that the arena's lacks.
pub unsafe fn allocate_special<V: Vendor>(call: &Call<V>, out: *mut u64, size: usize) -> Status {
    track(call, BufferKind::Device, out, size)
}

pub unsafe fn allocate_managed<V: Vendor>(call: &Call<V>, out: *mut u64, size: usize) -> Status {
    track(call, BufferKind::Managed, out, size)
}

pub unsafe fn allocate_pinned<V: MemoryCalls>(
    call: &Call<V>,
    out: *mut u64,
    size: usize,
) -> Status {
    // SAFETY: the driver has just written there.
    afterwards(call, |state| track_pinned(state, unsafe { *out }, size))
}

pub unsafe fn register<V: MemoryCalls>(call: &Call<V>, host: u64, size: usize) -> Status {
    afterwards(call, |state| track_pinned(state, host, size))
}

/// Registered and write-combined memory may have another address on the device ("Unified
/// Addressing" in cuda.h; `ihipHostRegister` in clr's hip_memory.cpp).
fn track_pinned<V: MemoryCalls>(state: &'static State<V>, host: u64, size: usize) {
    let Some(context) = state.current() else { return };
    let on_device = context.device.enter().ok().and_then(|_it| state.driver.device_pointer(host));
    let range = Range::new(Address(host), Size(size as u64));
    state.recorder.memory.track_pinned(range, Address(on_device.unwrap_or(host)), context);
}

/// It is held like other queued work: a capture must not find a buffer whose memory is yet to come.
pub unsafe fn allocate_in_stream<V: Vendor>(
    call: &Call<V>,
    out: *mut u64,
    size: usize,
    stream: Stream,
) -> Status {
    between_captures(call, |state| {
        call.then(|| {
            // In a graph it is a node, and has memory only while the graph runs.
            if !state.is_capturing(state.explicit(call, stream)) {
                // SAFETY: the driver has just written there.
                state.track_for(V::POOL_LIFETIME, BufferKind::Device, unsafe { *out }, size);
            }
        })
    })
}

/// A stream-ordered free takes plain memory too, which the arena then frees as this does, waiting.
pub unsafe fn free<V: Vendor>(call: &Call<V>, address: u64) -> Status {
    between_captures(call, |state| match state.recorder.memory.locate(Address(address)) {
        Place::Arena(buffer) if V::FREES_INTERIOR || buffer.range.start.0 == address => {
            match state.recorder.memory.release(buffer.range.start, Duration::MAX) {
                // The driver's free would report these. Any other failure is krec's own.
                Err(Failure::Device(error))
                    if matches!(error.kind, ErrorKind::Fault | ErrorKind::ShutDown) =>
                {
                    status_of(Err(error))
                }
                _ => 0,
            }
        }
        _ => state.free_in_driver(call, Address(address)),
    })
}

pub unsafe fn free_pinned<V: Vendor>(call: &Call<V>, address: u64) -> Status {
    between_captures(call, |state| state.free_in_driver(call, Address(address)))
}

/// Libraries such as NCCL tell plain memory from mapped memory by whether this call fails.
pub unsafe fn retain_handle<V: Vendor>(call: &Call<V>, address: u64) -> Status {
    recording(call, |state| match state.recorder.memory.locate(Address(address)) {
        Place::Driver => call.forward(),
        Place::Arena(_) | Place::Vacant => state.driver.refuse_address(),
    })
}

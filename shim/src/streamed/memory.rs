//! Allocating and freeing. The arena serves plain allocations; the rest is tracked.

use krec_capture::{Address, BufferKind, Range, Size};
use krec_device::ErrorKind;
use krec_device::streams::{Stream, StreamDevice};

use super::{State, Vendor, afterwards, between_captures, recording, status_of};
use crate::hook::{Call, Status};
use crate::recorder::backend::{Context, Failure};
use crate::recorder::{Buffer, Lifetime, Place};

/// Keeps the ids of arena buffers apart from the driver's, which count up from 1, in 32 bits too.
pub const FIRST_BUFFER_ID: u64 = 1 << 48 | 1 << 31;

impl Buffer {
    /// Answers a question about the buffer's range.
    ///
    /// # Safety
    ///
    /// Each pointer is null, or where the application wants that answer.
    pub unsafe fn write_range(&self, base: *mut u64, size: *mut usize) {
        // SAFETY: as the caller promises.
        let (base, size) = unsafe { (base.as_mut(), size.as_mut()) };
        base.into_iter().for_each(|base| *base = self.range.start.0);
        size.into_iter().for_each(|size| *size = self.range.size.as_usize());
    }
}

impl<V: Vendor> State<V> {
    /// Serves `size` bytes from the arena, unless the driver is the one to answer.
    pub fn serve(&'static self, size: usize) -> Option<u64> {
        let context = self.current().filter(|context| context.check_available().is_ok())?;
        // Memory that is reused takes no driver call, which would hide a kernel's fault.
        context.device.check().ok()?;
        self.recorder.memory.serve(context, Size(size as u64)).map(|address| address.0)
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

/// With unified addressing, pinned memory has the same address on the device.
pub unsafe fn allocate_pinned<V: Vendor>(call: &Call<V>, out: *mut u64, size: usize) -> Status {
    track(call, BufferKind::Pinned, out, size)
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
            match state.recorder.memory.release(buffer.range.start) {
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

/// Drivers give IPC handles only for their own allocations.
pub unsafe fn export<V: Vendor>(call: &Call<V>, address: u64) -> Status {
    recording(call, |state| {
        if let Place::Arena(_) = state.recorder.memory.locate(Address(address)) {
            let consequence = "it fails on arena memory; run again with KREC_ARENA=off";
            state.recorder.ledger.unhandled(call.name, consequence);
        }
        call.forward()
    })
}

/// Libraries such as NCCL tell plain memory from mapped memory by whether this call fails.
pub unsafe fn retain_handle<V: Vendor>(call: &Call<V>, address: u64) -> Status {
    recording(call, |state| match state.recorder.memory.locate(Address(address)) {
        Place::Driver => call.forward(),
        Place::Arena(_) | Place::Vacant => state.driver.refuse_address(),
    })
}

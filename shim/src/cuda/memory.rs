//! Allocating and freeing. The arena serves `cuMemAlloc` and `cuMemAllocPitch`; the rest is tracked.

use std::ffi::{c_uint, c_void};

use krec_capture::{Address, BufferKind, Range, Size};
use krec_device::ErrorKind;
use krec_device::cuda::status;
use krec_device::cuda::sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT;
use krec_device::cuda::sys::{CUdeviceptr, CUmemoryPool, CUstream};

use super::{Cuda, afterwards, between_captures, recording, streams};
use crate::hook::{Call, Status};
use crate::recorder::backend::{Context, Failure};
use crate::recorder::{Lifetime, Place};

impl Cuda {
    /// Serves `size` bytes from the arena, unless the driver is the one to answer.
    fn serve(&'static self, size: usize) -> Option<CUdeviceptr> {
        let context = self.current().filter(|context| context.check_available().is_ok())?;
        // Memory that is reused takes no driver call, which would hide a kernel's fault.
        context.device.check().ok()?;
        self.recorder.memory.serve(context, Size(size as u64)).map(|address| address.0)
    }

    fn track(&'static self, kind: BufferKind, address: CUdeviceptr, size: usize) {
        self.track_for(Lifetime::Context, kind, address, size);
    }

    fn track_for(
        &'static self,
        lifetime: Lifetime,
        kind: BufferKind,
        address: CUdeviceptr,
        size: usize,
    ) {
        if let Some(context) = self.current() {
            let range = Range::new(Address(address), Size(size as u64));
            self.recorder.memory.track(kind, range, context, lifetime);
        }
    }

    fn free(&self, call: &Call, address: Address) -> Status {
        match self.recorder.memory.locate(address) {
            Place::Driver => {
                self.recorder.memory.untrack(address, || call.forward() == 0);
                call.forward()
            }
            Place::Arena(buffer)
                if buffer.range.start == address && call.name != "cuMemFreeHost" =>
            {
                // The driver's free would report these. Any other failure is krec's own.
                let shows = |error: &krec_device::Error| {
                    error.kind == ErrorKind::Fault || error.status == Some(status::DEINITIALIZED)
                };
                match self.recorder.memory.release(address) {
                    Err(Failure::Device(error)) if shows(&error) => super::status_of(Err(error)),
                    _ => status::SUCCESS,
                }
            }
            // The driver is not asked, as it might take the address for that of the arena's mapping.
            Place::Arena(_) | Place::Vacant => status::INVALID_VALUE,
        }
    }
}

pub unsafe fn allocate(call: &Call, out: *mut CUdeviceptr, size: usize) -> Status {
    recording(call, |cuda| {
        // SAFETY: `out` is null, or where the application wants the address.
        unsafe {
            match (!out.is_null()).then(|| cuda.serve(size)).flatten() {
                Some(address) => *out = address,
                None => return call.then(|| cuda.track(BufferKind::Device, *out, size)),
            }
        }
        status::SUCCESS
    })
}

pub unsafe fn allocate_pitched(
    call: &Call,
    out: *mut CUdeviceptr,
    pitch_out: *mut usize,
    width: usize,
    height: usize,
    element: c_uint,
) -> Status {
    recording(call, |cuda| {
        // The driver promises only a pitch that suits 2D copies and textures, as this one does.
        let serve = || {
            let alignment =
                cuda.current()?.device.attribute(CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT).ok()?;
            let pitch = width.checked_next_multiple_of(alignment as usize)?;
            Some((cuda.serve(pitch.checked_mul(height)?)?, pitch))
        };
        let valid = !out.is_null() && !pitch_out.is_null() && matches!(element, 4 | 8 | 16);
        // SAFETY: both pointers are null, or where the application wants its answers.
        unsafe {
            match valid.then(serve).flatten() {
                Some(served) => (*out, *pitch_out) = served,
                None => {
                    return call.then(|| cuda.track(BufferKind::Device, *out, *pitch_out * height));
                }
            }
        }
        status::SUCCESS
    })
}

pub unsafe fn allocate_managed(
    call: &Call,
    out: *mut CUdeviceptr,
    size: usize,
    _flags: c_uint,
) -> Status {
    // SAFETY: the driver has just written there.
    afterwards(call, |cuda| cuda.track(BufferKind::Managed, unsafe { *out }, size))
}

/// With unified addressing, pinned memory has the same address on the device.
pub unsafe fn allocate_pinned(call: &Call, out: *mut *mut c_void, size: usize) -> Status {
    // SAFETY: the driver has just written there.
    afterwards(call, |cuda| cuda.track(BufferKind::Pinned, unsafe { *out } as CUdeviceptr, size))
}

pub unsafe fn allocate_pinned_with_flags(
    call: &Call,
    out: *mut *mut c_void,
    size: usize,
    _: c_uint,
) -> Status {
    // SAFETY: the shared arguments mean the same.
    unsafe { allocate_pinned(call, out, size) }
}

/// It is held like other queued work: a capture must not find a buffer whose memory is yet to come.
pub unsafe fn allocate_in_stream(
    call: &Call,
    out: *mut CUdeviceptr,
    size: usize,
    stream: CUstream,
) -> Status {
    between_captures(call, |cuda| {
        call.then(|| {
            // In a graph it is a node, and has memory only while the graph runs.
            if !cuda.is_capturing(streams::explicit(call, stream)) {
                // SAFETY: the driver has just written there.
                cuda.track_for(Lifetime::Device, BufferKind::Device, unsafe { *out }, size);
            }
        })
    })
}

pub unsafe fn allocate_from_pool(
    call: &Call,
    out: *mut CUdeviceptr,
    size: usize,
    _: CUmemoryPool,
    stream: CUstream,
) -> Status {
    // SAFETY: the shared arguments mean the same.
    unsafe { allocate_in_stream(call, out, size, stream) }
}

pub unsafe fn free(call: &Call, address: CUdeviceptr) -> Status {
    between_captures(call, |cuda| cuda.free(call, Address(address)))
}

/// This also takes `cuMemAlloc` memory, which the arena then frees as `cuMemFree` would, waiting.
pub unsafe fn free_in_stream(call: &Call, address: CUdeviceptr, _: CUstream) -> Status {
    // SAFETY: the shared argument means the same.
    unsafe { free(call, address) }
}

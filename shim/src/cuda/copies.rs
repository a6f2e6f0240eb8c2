//! Copies from one device to another.
//!
//! The plain calls copy `cuMemAlloc` memory between any two devices, but mapped memory only with peer
//! access (PyTorch's `CUDACachingAllocator::memcpyAsync` says so). `cuMemcpyPeerAsync` copies both.

use std::ptr;

use krec_capture::{Address, BufferKind};
use krec_device::cuda::sys::{CUcontext, CUdeviceptr, CUstream};

use super::{Cuda, between_captures, status_of, streams};
use crate::hook::{Call, Status};

impl Cuda {
    /// The contexts of a copy's two ends, if they are on different devices and one is in an arena.
    fn across_devices(&self, ends: [CUdeviceptr; 2]) -> Option<[CUcontext; 2]> {
        let memory = &self.recorder.memory;
        let ends = [memory.buffer_at(Address(ends[0]))?, memory.buffer_at(Address(ends[1]))?];
        let kinds = ends.each_ref().map(|end| end.kind);
        let on_devices =
            kinds.iter().all(|kind| matches!(kind, BufferKind::Arena | BufferKind::Device));
        let [to, from] = ends.each_ref().map(|end| end.context.device().info().ordinal);
        if to == from || !on_devices || !kinds.contains(&BufferKind::Arena) {
            return None;
        }
        let [to, from] = ends.map(|end| self.handle_of(&*end.context));
        Some([to? as CUcontext, from? as CUcontext])
    }
}

/// Within device memory, the call without a stream does not wait either.
pub unsafe fn linear(call: &Call, to: CUdeviceptr, from: CUdeviceptr, size: usize) -> Status {
    // SAFETY: this is the same copy, in the default stream.
    unsafe { linear_in_stream(call, to, from, size, ptr::null_mut()) }
}

pub unsafe fn linear_in_stream(
    call: &Call,
    to: CUdeviceptr,
    from: CUdeviceptr,
    size: usize,
    stream: CUstream,
) -> Status {
    between_captures(call, |cuda| {
        let stream = streams::explicit(call, stream);
        match cuda.across_devices([to, from]).filter(|_| !cuda.is_capturing(stream)) {
            // SAFETY: the contexts are alive, and the rest is the application's own copy.
            Some([to_context, from_context]) => status_of(unsafe {
                cuda.driver.cuMemcpyPeerAsync(to, to_context, from, from_context, size, stream)
            }),
            None => call.forward(),
        }
    })
}

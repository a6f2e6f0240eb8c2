//! Copies from one device to another.
//!
//! The plain calls copy `cuMemAlloc` memory between any two devices, but mapped memory only with
//! peer access (PyTorch's `CUDACachingAllocator::memcpyAsync` says so). `cuMemcpyPeerAsync` copies
//! both.

use krec_capture::{Address, BufferKind};
use krec_device::cuda::sys::{CUcontext, CUdeviceptr};
use krec_device::streams::Stream;

use super::{Call, Cuda};
use crate::hook::Status;
use crate::streamed::{between_captures, status_of};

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
        let [to, from] = ends.map(|end| self.key_of(&*end.context));
        Some([to? as CUcontext, from? as CUcontext])
    }
}

/// Within device memory, a copy without a stream does not wait either: it is one in the default
/// stream.
pub unsafe fn linear(
    call: &Call,
    to: CUdeviceptr,
    from: CUdeviceptr,
    size: usize,
    stream: Stream,
) -> Status {
    between_captures(call, |cuda| {
        let stream = cuda.explicit(call, stream);
        match cuda.across_devices([to, from]).filter(|_| !cuda.is_capturing(stream)) {
            // SAFETY: the contexts are alive, and the rest is the application's own copy.
            Some([to_context, from_context]) => status_of(unsafe {
                cuda.driver.cuMemcpyPeerAsync(to, to_context, from, from_context, size, stream)
            }),
            None => call.forward(),
        }
    })
}

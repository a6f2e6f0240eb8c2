//! Allocating and freeing. The arena serves plain device memory; the rest is tracked.

use std::time::Duration;

use krec_capture::{Address, BufferKind, Range, Size};
use krec_device::VirtualMemory;
use krec_device::arena::ALIGNMENT;
use krec_device::level_zero::abi::*;

use super::{Call, State, helper};
use crate::hook::{NOWHERE, Status};
use crate::recorder::backend::Context;
use crate::recorder::{Lifetime, Place};

/// Intel's driver gives an allocation of this size or more pages of its own, and so aligns it.
const PAGE: Size = Size(64 << 10);

fn status_of(result: krec_device::Result<()>) -> Status {
    result.map_or_else(|error| error.status.unwrap_or(ZE_RESULT_ERROR_INVALID_ARGUMENT), |()| 0)
}

#[expect(clippy::too_many_arguments, reason = "these are the driver's")]
pub unsafe fn allocate(
    state: &'static State,
    call: &Call,
    context: Handle,
    device: Handle,
    desc: *const ze_device_mem_alloc_desc_t,
    size: usize,
    alignment: usize,
    out: *mut u64,
) -> Status {
    // SAFETY: the descriptor is null or the application's. A device is checked against the driver's.
    let (desc, known) = unsafe {
        let is_given = context != Handle::NULL && device != Handle::NULL && !out.is_null();
        (desc.as_ref(), is_given.then(|| state.context(context, device)).flatten())
    };
    let is_plain = desc.is_some_and(|it| it.pNext.is_null() && it.flags == 0 && it.ordinal == 0);
    let (bytes, asked) = (Size(size as u64), Size(alignment as u64));
    let usual = if bytes >= PAGE { PAGE } else { ALIGNMENT };
    let served = known.filter(|it| {
        is_plain
            && (alignment == 0 || alignment.is_power_of_two())
            && it.gpu.granule().is_none_or(|granule| asked <= granule)
            && bytes <= it.gpu.largest_allocation()
            && it.check_available().is_ok()
    });
    // SAFETY: `out` is where the application wants the address.
    unsafe {
        match served.and_then(|it| state.recorder.memory.serve(it, bytes, asked.max(usual))) {
            Some(address) => call.forward_as(|| {
                *out = address.0;
                0
            }),
            None => track(state, call, BufferKind::Device, context, device, size, out),
        }
    }
}

pub unsafe fn track(
    state: &'static State,
    call: &Call,
    kind: BufferKind,
    context: Handle,
    device: Handle,
    size: usize,
    out: *mut u64,
) -> Status {
    // SAFETY: the driver has just accepted the context, and written the address.
    call.then(|| unsafe {
        if let Some(context) = state.context(context, device) {
            let range = Range::new(Address(*out), Size(size as u64));
            state.recorder.memory.track(kind, range, context, Lifetime::Context);
        }
    })
}

/// Intel's driver frees a whole allocation by any address within it. Only its blocking policy waits,
/// and under any it keeps the memory for as long as queued work uses it (`Context::freeMem`).
pub unsafe fn free(
    state: &State,
    call: &Call,
    context: Handle,
    address: u64,
    desc: Option<*const ze_memory_free_ext_desc_t>,
) -> Status {
    // SAFETY: the descriptor is null or the application's.
    let policy = desc.and_then(|desc| unsafe { desc.as_ref() }).map(|desc| desc.freePolicy);
    let (recorder, address) = (state.recorder, Address(address));
    let waits = policy == Some(ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_BLOCKING_FREE);
    if waits {
        // It may wait for a paused launch, which must be captured with the buffer still there.
        helper::settle();
    }
    recorder.between_captures(|| match recorder.memory.locate(address) {
        Place::Driver => {
            recorder.memory.untrack(address, || call.forward() == 0);
            call.forward()
        }
        Place::Arena(buffer) => call.forward_as(|| {
            let timeout = if waits { recorder.timeout() } else { Duration::ZERO };
            // Memory that cannot be freed yet is held back, and the driver's free reports no fault.
            let _ = recorder.memory.release(buffer.range.start, timeout);
            0
        }),
        // SAFETY: the driver checks the address. It might take the real one for a mapping's.
        Place::Vacant => status_of(unsafe { state.calls.zeMemFree(context, NOWHERE) }),
    })
}

/// The driver knows a whole mapping, and has one id for it.
pub unsafe fn properties(
    state: &State,
    call: &Call,
    context: Handle,
    address: u64,
    out: *mut ze_memory_allocation_properties_t,
    device: *mut Handle,
) -> Status {
    // SAFETY: the pointers are the application's, and the driver checks and fills them.
    unsafe {
        match state.recorder.memory.locate(Address(address)) {
            Place::Driver => call.forward(),
            Place::Arena(buffer) => call.then(|| (*out).id = buffer.driver_id()),
            Place::Vacant => {
                status_of(state.calls.zeMemGetAllocProperties(context, NOWHERE, out, device))
            }
        }
    }
}

pub unsafe fn range(
    state: &State,
    call: &Call,
    context: Handle,
    address: u64,
    start: *mut u64,
    size: *mut usize,
) -> Status {
    // SAFETY: each pointer is null, or where the application wants that answer.
    unsafe {
        match state.recorder.memory.locate(Address(address)) {
            Place::Driver => call.forward(),
            Place::Arena(buffer) => call.then(|| buffer.write_range(start, size)),
            Place::Vacant => {
                status_of(state.calls.zeMemGetAddressRange(context, NOWHERE, start, size))
            }
        }
    }
}

/// The driver would evict the whole mapping, which other buffers may share.
pub unsafe fn evict(state: &State, call: &Call, address: u64) -> Status {
    match state.recorder.memory.locate(Address(address)) {
        Place::Driver => call.forward(),
        Place::Arena(_) => 0,
        Place::Vacant => ZE_RESULT_ERROR_INVALID_ARGUMENT,
    }
}

pub unsafe fn export(state: &State, call: &Call, address: u64) -> Status {
    state.recorder.export(call, Address(address))
}

//! The application's own virtual memory calls, which both vendors spell alike.

use std::ffi::{c_int, c_void};

use krec_capture::{Address, Range, Size};

use super::MemoryCalls;
use crate::hook::{Call, Status};
use crate::recorder::Domain;
use crate::recorder::mappings::{Nature, Physical};
use crate::streamed::{Vendor, afterwards, between_captures};

/// `CUmemAccessDesc`, and `hipMemAccessDesc`.
#[repr(C)]
pub struct Grant {
    location_type: c_int,
    ordinal: c_int,
    flags: c_int,
}

// These have the same values in cuda.h and in hip_runtime_api.h.
const LOCATION_IS_DEVICE: c_int = 1;
const ACCESS_READ: c_int = 1;

fn range(start: u64, size: usize) -> Range {
    Range::new(Address(start), Size(size as u64))
}

pub unsafe fn reserve<V: MemoryCalls>(
    call: &Call<V>,
    out: *mut u64,
    size: usize,
    alignment: usize,
    hint: u64,
    flags: u64,
) -> Status {
    between_captures(call, |state| {
        let mappings = &state.recorder.memory.mappings;
        let is_free = hint == 0 && flags == 0 && !out.is_null();
        let steered = is_free.then(|| mappings.steer(Size(size as u64), Size(alignment as u64)));
        // SAFETY: `out` is where the application wants the address.
        unsafe {
            if steered.flatten().is_some_and(|at| state.driver.reserve(out, size, alignment, at)) {
                call.forward_as(|| 0);
            }
            call.then(|| mappings.reserve(range(*out, size)))
        }
    })
}

pub unsafe fn unreserve<V: Vendor>(call: &Call<V>, start: u64) -> Status {
    between_captures(call, |state| {
        state.recorder.memory.mappings.unreserve(Address(start), || call.forward() == 0);
        call.forward()
    })
}

pub unsafe fn allocate<V: Vendor>(
    call: &Call<V>,
    out: *mut u64,
    properties: *const c_void,
) -> Status {
    between_captures(call, |state| {
        state.make_room();
        call.then(|| {
            // SAFETY: the driver has just written the one and read the other, whose third integer
            // is the type of its location.
            let (handle, location) = unsafe { (*out, *properties.cast::<c_int>().add(2)) };
            let nature =
                if location == LOCATION_IS_DEVICE { Nature::Private } else { Nature::OnHost };
            state.recorder.memory.mappings.describe(handle, nature);
        })
    })
}

/// For a call that makes a handle of physical memory.
pub unsafe fn create<V: Vendor>(call: &Call<V>, out: *mut u64, nature: Nature) -> Status {
    // SAFETY: the driver has just written there.
    afterwards(call, |state| state.recorder.memory.mappings.describe(unsafe { *out }, nature))
}

pub unsafe fn export<V: Vendor>(call: &Call<V>, handle: u64) -> Status {
    afterwards(call, |state| state.recorder.memory.mappings.share(handle))
}

/// A process that has imported a handle learns only here that it stands for several devices.
pub unsafe fn multicast<V: Vendor>(call: &Call<V>, handle: u64) -> Status {
    afterwards(call, |state| state.recorder.memory.mappings.describe(handle, Nature::Multicast))
}

pub unsafe fn map<V: Vendor>(
    call: &Call<V>,
    start: u64,
    size: usize,
    offset: usize,
    handle: u64,
) -> Status {
    between_captures(call, |state| {
        let physical = Physical { handle, offset: Size(offset as u64) };
        call.then(|| state.recorder.memory.mappings.map(range(start, size), physical))
    })
}

pub unsafe fn set_access<V: MemoryCalls>(
    call: &Call<V>,
    start: u64,
    size: usize,
    grants: *const Grant,
    count: usize,
) -> Status {
    between_captures(call, |state| {
        call.then(|| {
            // SAFETY: the driver has just read as many.
            let grants = unsafe { crate::hook::array(grants, count as u32) };
            for grant in grants.iter().filter(|it| it.location_type == LOCATION_IS_DEVICE) {
                let user = Domain::device(V::API, grant.ordinal as u32);
                let readable = grant.flags & ACCESS_READ != 0;
                state.recorder.memory.mappings.set_access(range(start, size), user, readable);
            }
        })
    })
}

pub unsafe fn unmap<V: Vendor>(call: &Call<V>, start: u64, size: usize) -> Status {
    between_captures(call, |state| {
        state.recorder.memory.mappings.unmap(range(start, size), || call.forward() == 0);
        call.forward()
    })
}

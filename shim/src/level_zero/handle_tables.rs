//! The tables that a driver's handles point to.
//!
//! With several drivers the loader calls through those, past the tables that it had filled in
//! (its `ze_ldrddi_driver_ddi.cpp`). So they get the hooks too. Denying that the driver has them
//! also works, but the loader then wraps every handle, and SYCL's second adapter, which passes
//! handles between the loader and Intel's extensions, would crash. That is only the last resort.

use std::ffi::c_void;

use krec_device::level_zero::abi::*;
use krec_device::level_zero::tables::TABLES;
use rustix::pipe::{PipeFlags, pipe_with};

use super::drivers::Driver;
use super::{Call, State};
use crate::hook::Status;

type Pointer = *mut c_void;

/// `ze_dditable_driver_t`, whose tables have had their places since version 1.13.
#[repr(C)]
struct Dispatch {
    version: u32,
    is_valid: u8,
    tables: [*mut Pointer; 0],
}

/// The loader asks this of each driver before it chooses its way.
pub unsafe fn properties(
    state: &State,
    call: &Call,
    driver: Handle,
    out: *mut ze_driver_properties_t,
) -> Status {
    // SAFETY: the driver has just filled in that chain, and says there that its handles start so.
    call.then(|| unsafe {
        let Some(handles) = ze_driver_ddi_handles_ext_properties_t::find((*out).pNext) else {
            return;
        };
        if (*handles).flags != 0
            && patch(state.driver, *(driver.0 as *const *const Dispatch)).is_none()
        {
            log::info!("the tables in a driver's handles cannot be patched, so they are hidden");
            (*handles).flags = 0;
        }
    })
}

/// Gives up at the first slot that does not hold what the driver's getter gives for it.
unsafe fn patch(driver: &Driver, dispatch: *const Dispatch) -> Option<()> {
    // SAFETY: the caller passes null or the driver's own.
    let version = unsafe { dispatch.as_ref() }.filter(|it| it.is_valid != 0)?.version;
    (version >= ZE_API_VERSION_1_13).then_some(())?;
    for table in TABLES {
        for (slot, real, hook) in driver.hooks_in(table, version) {
            // SAFETY: a driver of that version has filled in this slot of this table.
            unsafe {
                let tables = (&raw const (*dispatch).tables).cast::<*mut Pointer>();
                let place = std::ptr::NonNull::new(*tables.add(table.place))?.add(slot);
                if place.read() != hook {
                    (place.read() == real).then_some(())?;
                    store(place.as_ptr(), hook)?;
                }
            }
        }
    }
    Some(())
}

/// Has the kernel write `value`, so that a table in read-only memory is an error and no crash.
unsafe fn store(place: *mut Pointer, value: Pointer) -> Option<()> {
    let (from, to) = pipe_with(PipeFlags::CLOEXEC).ok()?;
    rustix::io::write(to, &value.addr().to_ne_bytes()).ok()?;
    // SAFETY: the kernel checks the address, and the caller that it is a slot.
    let read = unsafe { libc::read(std::os::fd::AsRawFd::as_raw_fd(&from), place.cast(), 8) };
    (read == 8).then_some(())
}

//! Pitched allocations, which the arena serves too, and the calls that the hooks on memory make.

use std::ffi::c_uint;
use std::sync::OnceLock;

use krec_capture::{Address, Api, BufferKind};
use krec_device::cuda::sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT;
use krec_device::cuda::sys::CUdeviceptr;
use krec_device::cuda::{Driver, status};

use super::Call;
use crate::hook::{NOWHERE, Status};
use crate::streamed::memory::MemoryCalls;
use crate::streamed::{recording, status_of};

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

impl MemoryCalls for Driver {
    const API: Api = Api::Cuda;

    fn unrecorded() -> &'static OnceLock<Self> {
        static CALLS: OnceLock<Driver> = OnceLock::new();
        &CALLS
    }

    fn free_nothing(&self) -> Status {
        // SAFETY: nothing is allocated there.
        status_of(unsafe { self.cuMemFree_v2(NOWHERE) })
    }

    unsafe fn reserve(&self, out: *mut u64, size: usize, alignment: usize, hint: Address) -> bool {
        // SAFETY: as the caller promises.
        unsafe { self.cuMemAddressReserve(out, size, alignment, hint.0, 0) }.is_ok()
    }

    fn device_pointer(&self, host: u64) -> Option<u64> {
        let mut address = 0;
        // SAFETY: one address is written, and the other is only looked up.
        unsafe { self.cuMemHostGetDevicePointer_v2(&mut address, host, 0) }.ok().map(|()| address)
    }
}

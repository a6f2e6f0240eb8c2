//! Level Zero's virtual memory, by the rules of `Context::reserveVirtualMem` and its kin.

use std::time::Duration;

use krec_capture::{Range, Size};

use super::abi::*;
use super::{Calls, Gpu};
use crate::{ErrorKind, Result, VirtualMemory};

/// The page size grows with the size asked about: it is 64 KiB below this, and this from here on.
const LARGE_PAGE: Size = Size::mib(2);
/// A driver's own allocation waits for nothing, so a mapping does not wait long for an engine.
const PATIENCE: Duration = Duration::from_secs(1);

/// The unit of mapping, if the driver can map at all. Old ones tell the page size and do no more.
///
/// # Safety
///
/// The handles are alive.
pub(super) unsafe fn granule(calls: &Calls, context: Handle, device: Handle) -> Option<Size> {
    let (mut page, mut start) = (0, 0);
    // SAFETY: as the caller promises; each call writes one number.
    unsafe {
        calls.zeVirtualMemQueryPageSize(context, device, LARGE_PAGE.as_usize(), &mut page).ok()?;
        page = page.max(LARGE_PAGE.as_usize());
        calls.zeVirtualMemReserve(context, 0, page, &mut start).ok()?;
        calls.zeVirtualMemFree(context, start, page).ok()?;
    }
    Some(Size(page as u64))
}

impl VirtualMemory for Gpu {
    fn granule(&self) -> Option<Size> {
        self.granule
    }

    /// A hint that cannot be had is no error to the driver, which gives other addresses.
    fn reserve(&self, range: Range) -> Result<()> {
        let taken = || ErrorKind::AddressTaken.because(format!("{range} cannot be had"));
        // The driver's own device memory lies above all of a process's addresses.
        if range.end().0 > 1 << 47 {
            return Err(taken());
        }
        let (size, mut start) = (range.size.as_usize(), 0);
        // SAFETY: the driver writes one address, and checks the range.
        unsafe {
            self.calls.zeVirtualMemReserve(self.context, range.start.0, size, &mut start)?;
            if start != range.start.0 {
                self.calls.zeVirtualMemFree(self.context, start, size)?;
                return Err(taken());
            }
        }
        Ok(())
    }

    fn unreserve(&self, range: Range) -> Result<()> {
        // SAFETY: the driver checks the range.
        unsafe { self.calls.zeVirtualMemFree(self.context, range.start.0, range.size.as_usize()) }
    }

    /// A mapping is resident for as long as it lasts.
    fn map(&self, range: Range, fill: u8) -> Result<()> {
        let (Self { calls, context, device, .. }, mut lanes) = (self, self.lanes.lock());
        lanes.free_lane(self, PATIENCE.min(self.timeout))?;
        let (size, mut memory) = (range.size.as_usize(), Handle::NULL);
        let mut desc = ze_physical_mem_desc_t { size, ..Typed::new() };
        let access = ZE_MEMORY_ACCESS_ATTRIBUTE_READWRITE;
        // SAFETY: the driver writes one handle, and checks the range.
        unsafe {
            calls.zePhysicalMemCreate(*context, *device, &mut desc, &mut memory)?;
            (calls.zeVirtualMemMap(*context, range.start.0, size, memory, 0, access))
                .inspect_err(|_| drop(calls.zePhysicalMemDestroy(*context, memory)))?;
        }
        self.mappings.lock().insert(range.start, memory);
        crate::unmap_unless_ready(self, range, lanes.fill(self, range, fill))
    }

    fn unmap(&self, range: Range) -> Result<()> {
        // SAFETY: the driver checks the range, and the handle is that mapping's alone.
        unsafe {
            self.calls.zeVirtualMemUnmap(self.context, range.start.0, range.size.as_usize())?;
            let memory = self.mappings.lock().remove(&range.start);
            memory.map_or(Ok(()), |memory| self.calls.zePhysicalMemDestroy(self.context, memory))
        }
    }

    /// Every device of a context may use its memory.
    fn share(&self, _range: Range, _peer: u32) -> Result<()> {
        Ok(())
    }
}

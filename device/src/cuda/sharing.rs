//! CUDA's shareable handles.

use std::ffi::{c_uint, c_void};
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};

use krec_capture::{Address, Range, Size};

use super::Context;
use super::sys::CUmemAllocationHandleType;
use crate::streams::StreamDevice;
use crate::{Result, Sharing, VirtualMemory};

const DESCRIPTOR: c_uint = CUmemAllocationHandleType::CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR.0;

impl Sharing for Context {
    fn export(&self, mapping: Range) -> Result<OwnedFd> {
        let (_entered, driver, mut memory, mut fd) = (self.enter()?, self.driver, 0, -1);
        // SAFETY: the driver writes one handle, and then a descriptor for the caller to close.
        unsafe {
            driver.cuMemRetainAllocationHandle(&mut memory, mapping.start.0)?;
            let out = (&raw mut fd).cast();
            let exported = driver.cuMemExportToShareableHandle(out, memory, DESCRIPTOR, 0);
            let _ = driver.cuMemRelease(memory);
            exported.map(|()| OwnedFd::from_raw_fd(fd))
        }
    }

    fn import(&self, memory: BorrowedFd, size: Size, hint: Address) -> Result<Range> {
        let (_entered, driver, mut handle, mut start) = (self.enter()?, self.driver, 0, 0);
        let (fd, bytes) = (memory.as_raw_fd() as usize as *mut c_void, size.as_usize());
        // SAFETY: the driver writes one handle and one address, and checks the rest.
        let range = unsafe {
            driver.cuMemImportFromShareableHandle(&mut handle, fd, DESCRIPTOR)?;
            let mapped =
                driver.cuMemAddressReserve(&mut start, bytes, 0, hint.0, 0).and_then(|()| {
                    let mapped = driver.cuMemMap(start, bytes, 0, handle, 0);
                    mapped.inspect_err(|_| drop(driver.cuMemAddressFree(start, bytes)))
                });
            let _ = driver.cuMemRelease(handle);
            mapped.map(|()| Range::new(Address(start), size))?
        };
        let opened = self.share(range, self.device as u32);
        opened.inspect_err(|_| drop(self.unmap(range).and_then(|()| self.unreserve(range))))?;
        Ok(range)
    }

    fn close(&self, mapping: Range) -> Result<()> {
        let _entered = self.enter()?;
        // SAFETY: it takes no arguments.
        unsafe { self.driver.cuCtxSynchronize() }?;
        self.unmap(mapping).and_then(|()| self.unreserve(mapping))
    }
}

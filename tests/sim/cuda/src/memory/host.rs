//! Ranges of the process's own address space.

use std::ops::Range;

use libc::{MAP_ANONYMOUS, MAP_FAILED, MAP_FIXED_NOREPLACE, MAP_NORESERVE, MAP_PRIVATE};

use crate::error::{Result, error};
use crate::handle::random;
use crate::limits::GRANULE;

/// Addresses that the driver owns until this is dropped.
pub struct Region(Range<u64>);

impl Region {
    /// Inaccessible addresses at exactly `address`, if they are free.
    pub fn reserve_at(address: u64, size: u64) -> Option<Self> {
        let region = Self::map(address, size, libc::PROT_NONE, MAP_FIXED_NOREPLACE).ok()?;
        // Linux before 4.17 takes the address for a hint.
        (region.0.start == address).then_some(region)
    }

    /// Inaccessible addresses that differ from run to run, even where the kernel's do not.
    pub fn reserve(size: u64, align: u64) -> Result<Self> {
        let skip = random() % 4096 * GRANULE;
        let padded = size.saturating_add(align).saturating_add(skip + GRANULE);
        let mut region = Self::map(0, padded, libc::PROT_NONE, 0)?;
        let start = (region.0.start + GRANULE).next_multiple_of(align);
        drop([Self(region.0.start..start), Self(start + size..region.0.end)]);
        region.0 = start..start + size;
        Ok(region)
    }

    /// Memory that the host can read and write.
    pub fn accessible(size: u64) -> Result<Self> {
        Self::map(0, size, libc::PROT_READ | libc::PROT_WRITE, 0)
    }

    fn map(address: u64, size: u64, protection: i32, flags: i32) -> Result<Self> {
        let flags = flags | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
        // SAFETY: without MAP_FIXED, no existing mapping changes.
        match unsafe { libc::mmap(address as _, size as usize, protection, flags, -1, 0) } {
            MAP_FAILED => Err(error!(CUDA_ERROR_OUT_OF_MEMORY, "no room for {size} addresses")),
            start => Ok(Self(start as u64..start as u64 + size)),
        }
    }

    pub fn range(&self) -> Range<u64> {
        self.0.clone()
    }
}

impl Drop for Region {
    fn drop(&mut self) {
        // SAFETY: this value alone owns the range.
        unsafe { libc::munmap(self.0.start as _, (self.0.end - self.0.start) as usize) };
    }
}

//! Storage that another process can attach, for the buffers of virtual memory management.
//!
//! ROCr exports every such buffer in order to map it, so a file for each would soon use up the
//! descriptors. A System V segment takes none, and goes with the last process that has it attached.

use std::ffi::c_int;
use std::ptr;

use crate::Result;

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Segment {
    pub size: u64,
    pub gpu_id: u32,
    id: c_int,
}

impl Segment {
    /// A new segment and where it is attached, unless the system has no more.
    pub fn create(size: u64, gpu_id: u32) -> Option<(Self, u64)> {
        // SAFETY: this makes a new segment, which Linux lets others attach after its removal.
        unsafe {
            let id = libc::shmget(libc::IPC_PRIVATE, size as usize, libc::SHM_NORESERVE | 0o600);
            let segment = Some(Self { size, gpu_id, id }).filter(|_| id >= 0)?;
            let start = segment.attach();
            libc::shmctl(id, libc::IPC_RMID, ptr::null_mut());
            Some((segment, start.ok()?))
        }
    }

    /// Maps it, until that range is unmapped.
    pub fn attach(&self) -> Result<u64> {
        // SAFETY: the kernel chooses a free range.
        let start = unsafe { libc::shmat(self.id, ptr::null(), 0) };
        require!(start != libc::MAP_FAILED, EINVAL, "the exported buffer has been freed");
        Ok(start as u64)
    }

    /// Says in an exported buffer's descriptor which segment it stands for.
    pub fn name_in(&self, fd: c_int) {
        // SAFETY: the bytes are this value's. A failure shows when the descriptor is imported.
        unsafe { libc::pwrite(fd, ptr::from_ref(self).cast(), size_of::<Self>(), 0) };
    }

    pub fn of(fd: c_int) -> Result<Self> {
        let mut segment = Self::default();
        // SAFETY: any bytes are a value of the structure.
        let read = unsafe { libc::pread(fd, (&raw mut segment).cast(), size_of::<Self>(), 0) };
        require!(read == size_of::<Self>() as isize, EINVAL, "descriptor {fd} is no shared buffer");
        Ok(segment)
    }
}

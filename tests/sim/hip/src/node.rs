//! The file descriptors that the driver hands out.
//!
//! Each is an empty file whose position says what it stands for, so that it can be duplicated and
//! closed without the driver's knowledge.

use std::ffi::c_int;

use crate::Result;
use crate::topology::Device;

/// No real file is read this far.
const MARK: i64 = 0x4b46;

#[derive(Clone, Copy, PartialEq)]
pub enum Node {
    Kfd,
    Render(Device),
    /// An exported buffer, by its id.
    DmaBuf(u32),
}

impl Node {
    pub fn open(self) -> Result<c_int> {
        let (kind, number) = match self {
            Self::Kfd => (0, 0),
            Self::Render(device) => (1, device.gpu_id()),
            Self::DmaBuf(id) => (2, id),
        };
        // SAFETY: the name is a C string.
        let fd = unsafe { libc::memfd_create(c"amdgpu".as_ptr(), libc::MFD_CLOEXEC) };
        require!(fd >= 0, EMFILE, "no file descriptor is left");
        // SAFETY: the descriptor is ours.
        unsafe { libc::lseek(fd, MARK << 48 | kind << 32 | i64::from(number), libc::SEEK_SET) };
        Ok(fd)
    }

    pub fn of(fd: c_int) -> Option<Self> {
        if fd < 0 {
            return None;
        }
        // SAFETY: this only asks for the position.
        let position = unsafe { libc::lseek(fd, 0, libc::SEEK_CUR) };
        match (position >> 48, position >> 32 & 0xffff, position as u32) {
            (MARK, 0, _) => Some(Self::Kfd),
            (MARK, 1, gpu_id) => Device::with_gpu_id(gpu_id).ok().map(Self::Render),
            (MARK, 2, id) => Some(Self::DmaBuf(id)),
            _ => None,
        }
    }
}

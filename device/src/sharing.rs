//! Handing mapped memory to another process, as a file descriptor.

use std::os::fd::{BorrowedFd, OwnedFd};

use krec_capture::{Address, Range, Size};

use crate::Result;

/// A device whose mappings other processes can map too.
pub trait Sharing {
    /// A descriptor that keeps the memory of one whole mapping alive.
    fn export(&self, mapping: Range) -> Result<OwnedFd>;

    /// Maps the `size` bytes that `memory` stands for, at `hint` if it can, for this device to use.
    fn import(&self, memory: BorrowedFd, size: Size, hint: Address) -> Result<Range>;

    /// Undoes an [`import`](Self::import), once the device's queued work has ended.
    fn close(&self, mapping: Range) -> Result<()>;
}

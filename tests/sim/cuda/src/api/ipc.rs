//! Sharing memory with other processes: by IPC handle, and by file descriptor.

use std::fs::File;
use std::os::fd::{AsRawFd, IntoRawFd};

use super::prelude::*;
use crate::memory::{Kind, Physical};

/// `CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR`
const DESCRIPTOR: u32 = 1;
/// `CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS`
const LAZY_PEER_ACCESS: u32 = 1;
const MAGIC: u64 = u64::from_le_bytes(*b"sim-ipc!");

/// `CUipcMemHandle`
#[repr(C)]
#[derive(Clone, Copy)]
pub struct IpcHandle {
    magic: u64,
    pid: u64,
    fd: u64,
    /// Tells the memory from whatever has that descriptor later.
    inode: u64,
    buffer_id: u64,
    offset: u64,
    size: u64,
    unused: u64,
}

fn inode(file: &File) -> u64 {
    file.metadata().map_or(0, |it| std::os::unix::fs::MetadataExt::ino(&it))
}

/// A file of this process's own for what another descriptor stands for.
fn reopen(pid: u64, fd: u64) -> Result<File> {
    let opened = File::options().read(true).write(true).open(format!("/proc/{pid}/fd/{fd}"));
    opened.map_err(|cause| error!(CUDA_ERROR_INVALID_VALUE, "the memory is gone: {cause}"))
}

pub extern "C" fn cuIpcGetMemHandle(out: Out<IpcHandle>, address: u64) -> Status {
    answer(out, |driver| {
        driver.current()?;
        let found = driver.space.allocation(address).filter(|found| found.kind == Kind::Plain);
        let (found, (start, physical)) =
            found.zip(driver.space.physical(address)).ok_or_else(|| {
                error!(CUDA_ERROR_INVALID_VALUE, "{address:#x} is not from cuMemAlloc")
            })?;
        let file = physical.share()?;
        Ok(IpcHandle {
            magic: MAGIC,
            pid: std::process::id().into(),
            fd: file.as_raw_fd() as u64,
            inode: inode(file),
            buffer_id: found.buffer_id,
            offset: found.range.start - start,
            size: found.size(),
            unused: 0,
        })
    })
}

pub extern "C" fn cuIpcOpenMemHandle_v2(out: Out<u64>, handle: IpcHandle, flags: u32) -> Status {
    answer(out, |driver| {
        let context = driver.current()?;
        require!(flags == LAZY_PEER_ACCESS, CUDA_ERROR_INVALID_VALUE, "the flags must be 1");
        require!(handle.magic == MAGIC, CUDA_ERROR_INVALID_VALUE, "that is no IPC handle");
        let foreign = handle.pid != u64::from(std::process::id());
        require!(foreign, CUDA_ERROR_INVALID_CONTEXT, "this process made the handle");
        let file = reopen(handle.pid, handle.fd)?;
        require!(inode(&file) == handle.inode, CUDA_ERROR_INVALID_VALUE, "the memory is gone");
        let physical = Physical::open(file)?;
        driver.open_ipc(context, handle.buffer_id, physical, handle.offset, handle.size)
    })
}
pub use cuIpcOpenMemHandle_v2 as cuIpcOpenMemHandle;

pub extern "C" fn cuIpcCloseMemHandle(address: u64) -> Status {
    call(|driver| {
        let context = driver.current()?;
        driver.freeable(address, &[Kind::Imported])?;
        driver.wait_for_context(context)?;
        driver.close_ipc(address);
        Ok(())
    })
}

pub extern "C" fn cuMemExportToShareableHandle(
    out: Out<i32>,
    handle: u64,
    kind: u32,
    flags: u64,
) -> Status {
    answer(out, |driver| {
        check_flags(flags, 0)?;
        let (generic, _) = driver.vmm.held(handle)?;
        let asked = kind == DESCRIPTOR && generic.properties.handle_types == DESCRIPTOR;
        require!(asked, CUDA_ERROR_INVALID_VALUE, "cuMemCreate was not asked for type {kind}");
        let copy = generic.physical.share()?.try_clone();
        let copy = copy.map_err(|cause| error!(CUDA_ERROR_OPERATING_SYSTEM, "{cause}"))?;
        Ok(copy.into_raw_fd())
    })
}

pub extern "C" fn cuMemImportFromShareableHandle(out: Out<u64>, fd: u64, kind: u32) -> Status {
    answer(out, |driver| {
        require!(kind == DESCRIPTOR, CUDA_ERROR_NOT_SUPPORTED, "there is no handle type {kind}");
        Ok(driver.vmm.adopt(Physical::open(reopen(std::process::id().into(), fd)?)?))
    })
}

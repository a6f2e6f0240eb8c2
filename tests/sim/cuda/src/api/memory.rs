//! Allocating and freeing device, managed and pinned memory.

use cudarc::driver::sys::{
    CU_MEMHOSTALLOC_DEVICEMAP, CU_MEMHOSTALLOC_PORTABLE, CU_MEMHOSTALLOC_WRITECOMBINED,
    CU_MEMHOSTREGISTER_DEVICEMAP, CU_MEMHOSTREGISTER_PORTABLE, CU_MEMHOSTREGISTER_READ_ONLY,
};

use super::prelude::*;
use crate::driver::Locked;
use crate::limits::ALIGNMENT;
use crate::memory::{Allocation, Kind, Location, Request, free_bytes};

constants!(CUmemAttach_flags: CU_MEM_ATTACH_GLOBAL, CU_MEM_ATTACH_HOST, CU_MEM_ATTACH_SINGLE);
constants!(CUmem_advise: CU_MEM_ADVISE_SET_READ_MOSTLY, CU_MEM_ADVISE_UNSET_ACCESSED_BY);

fn allocate(driver: &mut Locked, kind: Kind, size: u64, flags: u32) -> Result<u64> {
    let context = driver.current()?;
    driver.potentially_unsafe()?;
    driver.allocate(Request { flags, ..Request::new(kind, context, size) })
}

/// Waits for the memory's context first, except for pool memory, as `cuMemFree` documents.
fn free(address: u64, kinds: &[Kind]) -> Status {
    call(|driver| {
        driver.current()?;
        if address == 0 {
            return Ok(());
        }
        driver.potentially_unsafe()?;
        if let Some(context) = driver.freeable(address, kinds)?.context {
            driver.wait_for_context(context)?;
            driver.freeable(address, kinds)?;
        }
        driver.free(address);
        Ok(())
    })
}

pub extern "C" fn cuMemAlloc_v2(out: Out<u64>, size: u64) -> Status {
    answer(out, |driver| allocate(driver, Kind::Plain, size, 0))
}

pub extern "C" fn cuMemAllocPitch_v2(
    out: Out<u64>,
    pitch: Out<u64>,
    width: u64,
    height: u64,
    element: u32,
) -> Status {
    answer(out, |driver| {
        let valid = [4, 8, 16].contains(&element);
        require!(valid, CUDA_ERROR_INVALID_VALUE, "the element size {element} is not 4, 8 or 16");
        let padded = width.div_ceil(ALIGNMENT).saturating_mul(ALIGNMENT);
        pitch.set(padded)?;
        allocate(driver, Kind::Plain, padded.saturating_mul(height), 0)
    })
}

pub extern "C" fn cuMemAllocManaged(out: Out<u64>, size: u64, flags: u32) -> Status {
    answer(out, |driver| {
        let valid = [CU_MEM_ATTACH_GLOBAL, CU_MEM_ATTACH_HOST].contains(&flags);
        require!(valid, CUDA_ERROR_INVALID_VALUE, "{flags} is neither ATTACH_GLOBAL nor _HOST");
        allocate(driver, Kind::Managed, size, flags)
    })
}

pub extern "C" fn cuMemFree_v2(address: u64) -> Status {
    free(address, &[Kind::Plain, Kind::Managed, Kind::Pool])
}

pub extern "C" fn cuMemHostAlloc(out: Out<u64>, size: u64, flags: u32) -> Status {
    answer(out, |driver| {
        let known = CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP;
        check_flags(flags, known | CU_MEMHOSTALLOC_WRITECOMBINED)?;
        if size == 0 {
            return driver.current().map(|_| 0);
        }
        allocate(driver, Kind::Pinned, size, flags)
    })
}

pub extern "C" fn cuMemAllocHost_v2(out: Out<u64>, size: u64) -> Status {
    cuMemHostAlloc(out, size, 0)
}

pub extern "C" fn cuMemFreeHost(address: u64) -> Status {
    free(address, &[Kind::Pinned])
}

pub extern "C" fn cuMemHostRegister_v2(address: u64, size: u64, flags: u32) -> Status {
    call(|driver| {
        let known = CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP;
        check_flags(flags, known | CU_MEMHOSTREGISTER_READ_ONLY)?;
        let range = address..address.wrapping_add(size);
        require!(address != 0 && !range.is_empty(), CUDA_ERROR_INVALID_VALUE, "the range is empty");
        driver.potentially_unsafe()?;
        driver.register(range, flags & CU_MEMHOSTREGISTER_READ_ONLY != 0, flags)
    })
}
pub use cuMemHostRegister_v2 as cuMemHostRegister;

pub extern "C" fn cuMemHostUnregister(address: u64) -> Status {
    let registered = call(|driver| {
        let known = driver.space.allocation(address).is_some();
        require!(known, CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED, "{address:#x} is pageable");
        Ok(())
    });
    if registered == Status::CUDA_SUCCESS { free(address, &[Kind::Registered]) } else { registered }
}

fn pinned(driver: &mut Locked, address: u64) -> Result<&Allocation> {
    driver.current()?;
    let found = driver.space.allocation(address).filter(|found| found.kind.is_host());
    found.ok_or_else(|| error!(CUDA_ERROR_INVALID_VALUE, "{address:#x} is not pinned"))
}

pub extern "C" fn cuMemHostGetDevicePointer_v2(out: Out<u64>, address: u64, flags: u32) -> Status {
    answer(out, |driver| check_flags(flags, 0).and(pinned(driver, address)).map(|_| address))
}

pub extern "C" fn cuMemHostGetFlags(out: Out<u32>, address: u64) -> Status {
    answer(out, |driver| Ok(pinned(driver, address)?.flags))
}

pub extern "C" fn cuMemGetInfo_v2(free: Out<u64>, total: Out<u64>) -> Status {
    call(|driver| {
        free.set_optional(free_bytes(driver.context()?.device));
        total.set_optional(CONFIG.memory);
        Ok(())
    })
}

// Managed memory never moves here, so the hints about it are only checked.

fn check_managed(driver: &Locked, address: u64, size: u64) -> Result {
    let found = driver.space.allocation(address).filter(|found| found.kind.is_managed());
    let inside = found.is_some_and(|found| size <= found.range.end - address);
    require!(inside, CUDA_ERROR_INVALID_VALUE, "{size} bytes at {address:#x} are not managed");
    Ok(())
}

pub extern "C" fn cuMemAdvise_v2(address: u64, size: u64, advice: u32, _to: Location) -> Status {
    call(|driver| {
        let known =
            (CU_MEM_ADVISE_SET_READ_MOSTLY..=CU_MEM_ADVISE_UNSET_ACCESSED_BY).contains(&advice);
        require!(known, CUDA_ERROR_INVALID_VALUE, "there is no advice {advice}");
        check_managed(driver, address, size)
    })
}
pub use cuMemAdvise_v2 as cuMemAdvise;

fn hint(address: u64, size: u64, stream: Id<Stream>, flags: Result) -> Status {
    call(|driver| {
        flags.and(check_managed(driver, address, size))?;
        let stream = driver.stream(stream)?;
        driver.submit(stream, Work::Nothing)
    })
}

pub extern "C" fn cuMemPrefetchAsync(
    address: u64,
    size: u64,
    to: i32,
    stream: Id<Stream>,
) -> Status {
    // -1 is `CU_DEVICE_CPU`.
    hint(address, size, stream, if to == -1 { Ok(()) } else { Device::new(to).map(drop) })
}

pub extern "C" fn cuMemPrefetchAsync_v2(
    address: u64,
    size: u64,
    _to: Location,
    flags: u32,
    stream: Id<Stream>,
) -> Status {
    hint(address, size, stream, check_flags(flags, 0))
}

pub extern "C" fn cuStreamAttachMemAsync(
    stream: Id<Stream>,
    address: u64,
    size: u64,
    flags: u32,
) -> Status {
    let known = CU_MEM_ATTACH_GLOBAL | CU_MEM_ATTACH_HOST | CU_MEM_ATTACH_SINGLE;
    hint(address, size, stream, check_flags(flags, known))
}

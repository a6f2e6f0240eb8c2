//! Virtual memory management. None of these calls needs a current context, and none waits.

use super::prelude::*;
use crate::driver::Locked;
use crate::limits::GRANULE;
use crate::memory::{Location, Properties};

/// `CUmemAccessDesc`
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Grant {
    location: Location,
    flags: u32,
}

fn vmm(body: impl FnOnce(&mut Locked) -> Result) -> Status {
    call(|driver| {
        require!(CONFIG.vmm, CUDA_ERROR_NOT_SUPPORTED, "SIM_VMM is 0");
        body(driver)
    })
}

pub extern "C" fn cuMemGetAllocationGranularity(
    out: Out<u64>,
    of: In<Properties>,
    option: u32,
) -> Status {
    // The minimum (0) and the recommended (1) granularity are the same.
    vmm(|_| check_flags(option, 1).and(of.get()?.device()).and_then(|_| out.set(GRANULE)))
}

pub extern "C" fn cuMemAddressReserve(
    out: Out<u64>,
    size: u64,
    align: u64,
    hint: u64,
    flags: u64,
) -> Status {
    vmm(|driver| {
        check_flags(flags, 0)?;
        out.set_from(|| driver.vmm.reserve(size, align, hint))
    })
}

pub extern "C" fn cuMemAddressFree(address: u64, size: u64) -> Status {
    vmm(|driver| driver.vmm.unreserve(address, size))
}

pub extern "C" fn cuMemCreate(
    out: Out<u64>,
    size: u64,
    properties: In<Properties>,
    flags: u64,
) -> Status {
    vmm(|driver| {
        check_flags(flags, 0)?;
        out.set_from(|| driver.vmm.create(size, properties.get()?))
    })
}

pub extern "C" fn cuMemRelease(handle: u64) -> Status {
    vmm(|driver| driver.vmm.release(handle))
}

pub extern "C" fn cuMemMap(
    address: u64,
    size: u64,
    offset: u64,
    handle: u64,
    flags: u64,
) -> Status {
    vmm(|driver| {
        check_flags(flags, 0)?;
        require!(offset == 0, CUDA_ERROR_INVALID_VALUE, "the offset must be 0");
        driver.map(address, size, handle)
    })
}

pub extern "C" fn cuMemUnmap(address: u64, size: u64) -> Status {
    vmm(|driver| driver.unmap(address, size))
}

pub extern "C" fn cuMemSetAccess(
    address: u64,
    size: u64,
    grants: In<Grant>,
    count: usize,
) -> Status {
    vmm(|driver| {
        require!(count > 0, CUDA_ERROR_INVALID_VALUE, "no access is described");
        let grants = grants.all(count)?.into_iter().map(|it| Ok((it.location.device()?, it.flags)));
        driver.set_access(address, size, &grants.collect::<Result<Vec<_>>>()?)
    })
}

pub extern "C" fn cuMemGetAccess(out: Out<u64>, location: In<Location>, address: u64) -> Status {
    vmm(|driver| {
        let device = location.get()?.device()?;
        driver.mapped_at(address)?;
        out.set(driver.space.mapping(address).map_or(0, |mapping| mapping.flags(device)).into())
    })
}

pub extern "C" fn cuMemRetainAllocationHandle(out: Out<u64>, address: u64) -> Status {
    vmm(|driver| {
        let generic = driver.mapped_at(address)?.clone();
        out.set_from(|| Ok(driver.vmm.retain(generic)))
    })
}

pub extern "C" fn cuMemGetAllocationPropertiesFromHandle(
    out: Out<Properties>,
    handle: u64,
) -> Status {
    vmm(|driver| out.set(driver.vmm.held(handle)?.0.properties))
}

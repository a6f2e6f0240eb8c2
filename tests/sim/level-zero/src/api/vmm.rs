//! Virtual and physical memory.

use std::ffi::c_int;

use crate::abi::{Descriptor, Out, bodies};
use crate::driver::{Context, Device};
use crate::error::{Result, Status, complaint};
use crate::handle::Handle;
use crate::memory::pages::READ_WRITE;
use crate::memory::{Physical, page_size};
use crate::process::{answer, call};

bodies! {
    PhysicalDesc = 0x20 { flags: u32, size: usize }
}

/// What each `ze_memory_access_attribute_t` allows.
const PROTECTIONS: [c_int; 3] = [libc::PROT_NONE, READ_WRITE, libc::PROT_READ];

fn protection(access: u32) -> Result<c_int> {
    let protection = PROTECTIONS.get(access as usize).copied();
    protection.ok_or_else(|| complaint!(InvalidEnumeration, "{access} is no access attribute"))
}

pub extern "C" fn zeVirtualMemQueryPageSize(
    context: Handle<Context>,
    device: Handle<Device>,
    size: usize,
    out: Out<usize>,
) -> Status {
    answer(out, |driver| driver.place(context, device).map(|_| page_size(size)))
}

pub extern "C" fn zeVirtualMemReserve(
    context: Handle<Context>,
    hint: usize,
    size: usize,
    out: Out<usize>,
) -> Status {
    answer(out, |driver| {
        driver.objects.get(context)?;
        driver.memory.reserve(context, hint, size)
    })
}

pub extern "C" fn zeVirtualMemFree(context: Handle<Context>, start: usize, size: usize) -> Status {
    call(|driver| {
        driver.objects.get(context)?;
        driver.memory.unreserve(context, start, size)
    })
}

pub extern "C" fn zePhysicalMemCreate(
    context: Handle<Context>,
    device: Handle<Device>,
    descriptor: Descriptor<PhysicalDesc>,
    out: Out<Handle<Physical>>,
) -> Status {
    const ON_HOST: u32 = 2;
    answer(out, |driver| {
        let (place, PhysicalDesc { flags, size }) =
            (driver.place(context, device)?, descriptor.read()?);
        driver.create_physical(place, size, flags & ON_HOST != 0)
    })
}

pub extern "C" fn zePhysicalMemDestroy(
    context: Handle<Context>,
    physical: Handle<Physical>,
) -> Status {
    call(|driver| driver.destroy_physical(context, physical))
}

pub extern "C" fn zeVirtualMemMap(
    context: Handle<Context>,
    start: usize,
    size: usize,
    physical: Handle<Physical>,
    offset: usize,
    access: u32,
) -> Status {
    call(|driver| driver.map(context, (start, size), (physical, offset), protection(access)?))
}

pub extern "C" fn zeVirtualMemUnmap(context: Handle<Context>, start: usize, size: usize) -> Status {
    call(|driver| driver.unmap(context, start, size))
}

pub extern "C" fn zeVirtualMemSetAccessAttribute(
    context: Handle<Context>,
    start: usize,
    size: usize,
    access: u32,
) -> Status {
    call(|driver| driver.memory.set_protection(context, start, size, protection(access)?))
}

pub extern "C" fn zeVirtualMemGetAccessAttribute(
    context: Handle<Context>,
    start: usize,
    size: usize,
    access: Out<u32>,
    covered: Out<usize>,
) -> Status {
    answer(access, |driver| {
        let region = driver.memory.owned(context, start)?;
        covered.set(size.min(region.range.end - start))?;
        Ok(PROTECTIONS.iter().take_while(|&&known| known != region.protection).count() as u32)
    })
}

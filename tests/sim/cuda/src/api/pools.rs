//! Stream-ordered allocation, from default and created pools.

use std::sync::LazyLock;

use super::prelude::*;
use crate::driver::Locked;
use crate::graph::Action;
use crate::handle::unique;
use crate::limits::MAX_DEVICES;
use crate::memory::{Fill, Kind, Location, Pool, Request, junk};

constants!(CUmemPool_attribute: CU_MEMPOOL_ATTR_RELEASE_THRESHOLD);
constants!(CUmemAllocationType: CU_MEM_ALLOCATION_TYPE_PINNED);

/// The handle of a device's default pool.
fn default_pool(device: Device) -> u64 {
    static POOLS: LazyLock<[u64; MAX_DEVICES]> =
        LazyLock::new(|| [(); MAX_DEVICES].map(|()| unique()));
    POOLS[device.index()]
}

pub extern "C" fn cuDeviceGetDefaultMemPool(out: Out<u64>, ordinal: i32) -> Status {
    answer(out, |_| Device::new(ordinal).map(default_pool))
}

fn current_pool(driver: &Locked, device: Device) -> u64 {
    driver.heap.current_pools.get(&device).copied().unwrap_or_else(|| default_pool(device))
}

pub extern "C" fn cuDeviceGetMemPool(out: Out<u64>, ordinal: i32) -> Status {
    answer(out, |driver| Ok(current_pool(driver, Device::new(ordinal)?)))
}

pub extern "C" fn cuDeviceSetMemPool(ordinal: i32, pool: u64) -> Status {
    call(|driver| {
        let device = Device::new(ordinal)?;
        let local = find(driver, pool)?.device == device;
        require!(local, CUDA_ERROR_INVALID_VALUE, "the pool is another device's");
        driver.heap.current_pools.insert(device, pool);
        Ok(())
    })
}

fn default_pools() -> impl Iterator<Item = (u64, Device)> {
    (0..).map_while(|ordinal| Device::new(ordinal).ok()).map(|it| (default_pool(it), it))
}

fn find(driver: &mut Locked, pool: u64) -> Result<&mut Pool> {
    let pools = &mut driver.heap.pools;
    for (handle, device) in default_pools() {
        pools.entry(handle).or_insert(Pool { device, release_threshold: 0 });
    }
    pools.get_mut(&pool).ok_or_else(|| error!(CUDA_ERROR_INVALID_VALUE, "{pool:#x} is not a pool"))
}

/// The start of `CUmemPoolProps`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct PoolProperties {
    kind: u32,
    handle_types: u32,
    location: Location,
    win32_attributes: u64,
    max_size: u64,
}

pub extern "C" fn cuMemPoolCreate(out: Out<u64>, properties: In<PoolProperties>) -> Status {
    answer(out, |driver| {
        let PoolProperties { kind, handle_types, location, win32_attributes, max_size } =
            properties.get()?;
        let valid = kind == CU_MEM_ALLOCATION_TYPE_PINNED && win32_attributes == 0;
        require!(valid, CUDA_ERROR_INVALID_VALUE, "the pool's properties are invalid");
        if handle_types != 0 || max_size != 0 {
            let what = "a pool that is shared or limited";
            return Err(error!(CUDA_ERROR_NOT_SUPPORTED, "{what} is not implemented").loud());
        }
        let handle = unique();
        driver.heap.pools.insert(handle, Pool { device: location.device()?, release_threshold: 0 });
        Ok(handle)
    })
}

/// What is still allocated from it stays until it is freed.
pub extern "C" fn cuMemPoolDestroy(pool: u64) -> Status {
    call(|driver| {
        let created = pool != default_pool(find(driver, pool)?.device);
        require!(created, CUDA_ERROR_INVALID_VALUE, "a default pool cannot be destroyed");
        driver.heap.pools.remove(&pool);
        driver.heap.current_pools.retain(|_, current| *current != pool);
        Ok(())
    })
}

fn threshold(driver: &mut Locked, pool: u64, attribute: u32) -> Result<&mut u64> {
    if attribute != CU_MEMPOOL_ATTR_RELEASE_THRESHOLD {
        let what = format!("pool attribute {attribute}");
        return Err(error!(CUDA_ERROR_NOT_SUPPORTED, "{what} is not implemented").loud());
    }
    Ok(&mut find(driver, pool)?.release_threshold)
}

pub extern "C" fn cuMemPoolGetAttribute(pool: u64, attribute: u32, out: Out<u64>) -> Status {
    answer(out, |driver| threshold(driver, pool, attribute).copied())
}

pub extern "C" fn cuMemPoolSetAttribute(pool: u64, attribute: u32, value: In<u64>) -> Status {
    call(|driver| {
        threshold(driver, pool, attribute).and_then(|slot| value.get().map(|it| *slot = it))
    })
}

pub extern "C" fn cuMemPoolTrimTo(pool: u64, _keep: u64) -> Status {
    call(|driver| find(driver, pool).map(drop))
}

fn allocate(out: Out<u64>, size: u64, pool: Option<u64>, stream: Id<Stream>) -> Status {
    answer(out, |driver| {
        let stream = driver.stream(stream)?;
        let context = driver.streams[stream].context;
        let device = driver.contexts[context].device;
        let pool = pool.unwrap_or_else(|| current_pool(driver, device));
        let own = find(driver, pool)?.device == device;
        require!(own, CUDA_ERROR_INVALID_VALUE, "that is not the pool of the stream's device");
        let capture = driver.capturing(stream)?;
        if size == 0 {
            return Ok(0);
        }
        let request = || Request::new(Kind::Pool, context, size);
        let address = driver.allocate(request()).or_else(|_| {
            // The stream may hold frees that make room.
            driver.wait_for_stream(stream)?;
            driver.allocate(request())
        })?;
        driver.freeable(address, &[Kind::Pool])?.pool = pool;
        if let Some(capture) = capture {
            driver.captures.get_mut(capture)?.allocations.push(address);
        }
        // Whatever is stored there before the stream reaches the allocation is lost.
        let fill = Fill { address, pitch: 0, width: size, height: 1, pattern: junk() };
        match capture {
            Some(_) => driver.capture(stream, Action::Allocate(Work::Fill(fill)))?,
            None => driver.submit(stream, Work::Fill(fill))?,
        }
        Ok(address)
    })
}

pub extern "C" fn cuMemAllocAsync(out: Out<u64>, size: u64, stream: Id<Stream>) -> Status {
    allocate(out, size, None, stream)
}

pub extern "C" fn cuMemAllocFromPoolAsync(
    out: Out<u64>,
    size: u64,
    pool: u64,
    stream: Id<Stream>,
) -> Status {
    allocate(out, size, Some(pool), stream)
}

pub extern "C" fn cuMemFreeAsync(address: u64, stream: Id<Stream>) -> Status {
    call(|driver| {
        let stream = driver.stream(stream)?;
        let work = match driver.capturing(stream)? {
            _ if address == 0 => return Ok(()),
            Some(capture) => driver.free_node(capture, address)?,
            None => Work::Free(address),
        };
        driver.freeable(address, &[Kind::Pool, Kind::Plain])?.doomed = true;
        driver.submit(stream, work)
    })
}

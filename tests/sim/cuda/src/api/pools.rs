//! Stream-ordered allocation, from each device's default pool.

use std::sync::LazyLock;

use super::prelude::*;
use crate::driver::Locked;
use crate::handle::unique;
use crate::limits::MAX_DEVICES;
use crate::memory::{Fill, Kind, Request, junk};

constants!(CUmemPool_attribute: CU_MEMPOOL_ATTR_RELEASE_THRESHOLD);

/// The handle of a device's default pool.
pub(super) fn default_pool(device: Device) -> u64 {
    static POOLS: LazyLock<[u64; MAX_DEVICES]> =
        LazyLock::new(|| [(); MAX_DEVICES].map(|()| unique()));
    POOLS[device.index()]
}

pub extern "C" fn cuDeviceGetDefaultMemPool(out: Out<u64>, ordinal: i32) -> Status {
    answer(out, |_| Device::new(ordinal).map(default_pool))
}
pub use cuDeviceGetDefaultMemPool as cuDeviceGetMemPool;

fn device_of(pool: u64) -> Result<Device> {
    let mut devices = (0..).map_while(|ordinal| Device::new(ordinal).ok());
    let device = devices.find(|&device| default_pool(device) == pool);
    device.ok_or_else(|| error!(CUDA_ERROR_INVALID_VALUE, "{pool:#x} is not a pool"))
}

fn threshold(driver: &mut Locked, pool: u64, attribute: u32) -> Result<&mut u64> {
    if attribute != CU_MEMPOOL_ATTR_RELEASE_THRESHOLD {
        let what = format!("pool attribute {attribute}");
        return Err(error!(CUDA_ERROR_NOT_SUPPORTED, "{what} is not implemented").loud());
    }
    Ok(driver.release_thresholds.entry(device_of(pool)?).or_default())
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
    call(|_| device_of(pool).map(drop))
}

fn allocate(out: Out<u64>, size: u64, pool: Option<u64>, stream: Id<Stream>) -> Status {
    answer(out, |driver| {
        let stream = driver.stream(stream)?;
        let context = driver.streams[stream].context;
        let own = pool.is_none_or(|pool| pool == default_pool(driver.contexts[context].device));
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
        if let Some(capture) = capture {
            driver.captures.get_mut(capture)?.allocations.push(address);
        }
        // Whatever is stored there before the stream reaches the allocation is lost.
        let fill = Fill { address, pitch: 0, width: size, height: 1, pattern: junk() };
        driver.submit(stream, Work::Fill(fill))?;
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

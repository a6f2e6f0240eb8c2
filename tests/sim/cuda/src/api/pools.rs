//! Stream-ordered allocation, from each device's default pool.

use std::sync::LazyLock;

use super::prelude::*;
use crate::handle::unique;
use crate::limits::MAX_DEVICES;
use crate::memory::{Fill, Kind, Request, junk};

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

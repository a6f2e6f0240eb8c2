//! The `cuMemset` family. Even its synchronous calls do not wait, unless the host can see the
//! memory (the driver API's "API synchronization behavior").

use super::prelude::*;
use crate::memory::{Fill, Place};

/// Fills `height` rows of `count` elements in `stream`, or synchronously without one.
fn fill(
    (address, pitch): (u64, u64),
    element: &[u8],
    (count, height): (u64, u64),
    stream: Option<Id<Stream>>,
) -> Status {
    call(|driver| {
        let context = driver.context()?;
        let (device, strict) = (context.device, context.syncs_memory_operations());
        let synchronous = stream.is_none();
        let stream = driver.stream(stream.unwrap_or(Id::NULL))?;
        let size = element.len() as u64;
        let aligned = address % size == 0 && (height == 1 || pitch % size == 0);
        require!(aligned, CUDA_ERROR_INVALID_VALUE, "the rows are not aligned to {size} bytes");
        let width = count.saturating_mul(size);
        if width == 0 || height == 0 {
            return Ok(());
        }
        let side = driver.side((Place::Device, address, pitch), (width, height), device, true)?;
        let pattern = std::array::from_fn(|index| element[index % element.len()]);
        let work = Work::Fill(Fill { address, pitch, width, height, pattern });
        if !synchronous {
            return driver.submit(stream, work);
        }
        driver.require_uncaptured(stream)?;
        let end = driver.enqueue(stream, work, None)?;
        if strict || side.sync_memops || !side.is_device() { driver.wait(&[end]) } else { Ok(()) }
    })
}

macro_rules! fills {
    ($($type:ty: $row:ident, $row_async:ident, $rows:ident, $rows_async:ident;)*) => {$(
        pub extern "C" fn $row(address: u64, value: $type, count: u64) -> Status {
            fill((address, 0), &value.to_le_bytes(), (count, 1), None)
        }

        pub extern "C" fn $row_async(
            address: u64, value: $type, count: u64, stream: Id<Stream>,
        ) -> Status {
            fill((address, 0), &value.to_le_bytes(), (count, 1), Some(stream))
        }

        pub extern "C" fn $rows(
            address: u64, pitch: u64, value: $type, count: u64, height: u64,
        ) -> Status {
            fill((address, pitch), &value.to_le_bytes(), (count, height), None)
        }

        pub extern "C" fn $rows_async(
            address: u64, pitch: u64, value: $type, count: u64, height: u64, stream: Id<Stream>,
        ) -> Status {
            fill((address, pitch), &value.to_le_bytes(), (count, height), Some(stream))
        }
    )*};
}

fills! {
    u8: cuMemsetD8_v2, cuMemsetD8Async, cuMemsetD2D8_v2, cuMemsetD2D8Async;
    u16: cuMemsetD16_v2, cuMemsetD16Async, cuMemsetD2D16_v2, cuMemsetD2D16Async;
    u32: cuMemsetD32_v2, cuMemsetD32Async, cuMemsetD2D32_v2, cuMemsetD2D32Async;
}

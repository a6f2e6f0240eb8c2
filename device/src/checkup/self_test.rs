//! A small launch whose result is known: `data[i] = 3 * data[i] + i`, on 32-bit integers.
//!
//! It reads what it writes, so a replay that starts from other memory gives other values.

use std::time::Duration;

use krec_capture::{Argument, Dim3, Shape, Size};

use super::Vendor;
use crate::{Device, Launch, Result};

/// The kernel's name in each vendor's image.
pub const KERNEL: &str = "krec_self_test";
const BLOCKS: u32 = 4;
const THREADS: u32 = 64;

fn input(index: u32) -> u32 {
    1000 + 7 * index
}

/// Launches the kernel of `image`, and gives the memory that it leaves.
pub fn run(
    vendor: &Vendor,
    device: &dyn Device,
    image: &[u8],
    timeout: Duration,
) -> Result<Vec<u8>> {
    let mut data: Vec<_> = (0..BLOCKS * THREADS).map(input).flat_map(u32::to_le_bytes).collect();
    let kernel = device.load(&[image], &(vendor.options)(), KERNEL)?;
    let address = device.allocate(Size::of(&data))?;
    device.write(address, &data)?;
    let pointer = Argument { offset: 0, bytes: address.0.to_le_bytes().into(), pointers: vec![] };
    let shape = Shape::new(Dim3([BLOCKS, 1, 1]), Dim3([THREADS, 1, 1]), 0);
    let launch = Launch { shape, arguments: vec![pointer], attributes: Vec::new() };
    // SAFETY: the kernel takes one pointer.
    if let Err(error) = unsafe { kernel.launch(&launch, timeout) } {
        // It may still be running.
        std::mem::forget(kernel);
        return Err(error);
    }
    device.read(address, &mut data)?;
    device.free(address).map(|()| data)
}

/// Says what is wrong with the memory after the launch, if anything is.
pub fn check(data: &[u8]) -> std::result::Result<(), String> {
    let mut found = data.as_chunks().0.iter().copied().map(u32::from_le_bytes);
    (0..BLOCKS * THREADS).try_for_each(|index| match (found.next(), 3 * input(index) + index) {
        (Some(found), right) if found == right => Ok(()),
        (Some(found), right) => Err(format!("element {index} is {found}, and should be {right}")),
        (None, _) => Err(format!("element {index} is missing")),
    })
}

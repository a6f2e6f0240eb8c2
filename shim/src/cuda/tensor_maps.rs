//! The calls that encode tensor maps, each noted with the recipe for encoding it again.

use std::ffi::{c_int, c_uint};
use std::sync::Arc;

use krec_capture::{Address, Attribute};
use krec_device::cuda::handles::tensor_maps::Tensor;

use super::Call;
use crate::hook::{Status, array};
use crate::recorder::handles::{Handles, Map, MapBytes};
use crate::streamed::recording;

/// Triton clears this bit of a small tensor's map after encoding it, as CUTLASS does, to avoid a
/// defect in drivers up to 13.1 (`fillTMADescriptorTiled` in Triton's `driver.c`).
const CLEARED_BIT: usize = 64 + 21;

/// What all three calls are given.
pub struct Given {
    pub map: *mut MapBytes,
    pub data_type: c_uint,
    pub rank: c_uint,
    pub address: u64,
    pub sizes: *const u64,
    pub strides: *const u64,
    pub steps: *const u32,
    pub modes: [c_uint; 4],
}

pub unsafe fn tiled(call: &Call, given: Given, tile: *const u32) -> Status {
    // SAFETY: a tile has a size for each dimension.
    unsafe { encode(call, &given, |tensor| tensor.tiled(array(tile, given.rank))) }
}

pub unsafe fn im2col(
    call: &Call,
    given: Given,
    corners: [*const c_int; 2],
    channels: c_uint,
    pixels: c_uint,
) -> Status {
    // SAFETY: a corner has an offset for each dimension but the first and the last.
    unsafe {
        let corners = || corners.map(|corner| array(corner, given.rank.saturating_sub(2)));
        encode(call, &given, |tensor| tensor.im2col(corners(), channels, pixels))
    }
}

pub unsafe fn im2col_wide(
    call: &Call,
    given: Given,
    corners: [c_int; 2],
    [channels, pixels, mode]: [c_uint; 3],
) -> Status {
    // SAFETY: these are the application's arguments.
    unsafe { encode(call, &given, |tensor| tensor.im2col_wide(corners, channels, pixels, mode)) }
}

unsafe fn encode(call: &Call, given: &Given, recipe: impl FnOnce(Tensor) -> Attribute) -> Status {
    let &Given { map, data_type, rank, address, sizes, strides, steps, modes } = given;
    let describe = || {
        // SAFETY: the driver has just read the same arrays.
        let (sizes, strides, steps) = unsafe {
            (array(sizes, rank), array(strides, rank.saturating_sub(1)), array(steps, rank))
        };
        let tensor = Tensor { data_type, address: Address(address), sizes, strides, steps, modes };
        Map { recipe: Arc::new(recipe(tensor)), edited_bit: None }
    };
    // SAFETY: the driver has just written the map.
    recording(call, |cuda| call.then(|| note(&cuda.recorder.handles, unsafe { *map }, describe)))
}

pub unsafe fn replace_address(call: &Call, map: *mut MapBytes, address: u64) -> Status {
    recording(call, |cuda| {
        let handles = &cuda.recorder.handles;
        // SAFETY: it is null or a tensor map.
        let Some(old) = unsafe { map.as_ref() }.and_then(|bytes| handles.map(bytes)) else {
            return call.forward();
        };
        let recipe = || Attribute { address: Some(Address(address)), ..(*old.recipe).clone() };
        let describe = || Map { recipe: Arc::new(recipe()), edited_bit: old.edited_bit };
        // SAFETY: the driver has just written the map.
        call.then(|| note(handles, unsafe { *map }, describe))
    })
}

/// Notes a map as it is, and as the program may go on to change it.
fn note(handles: &Handles, mut bytes: MapBytes, describe: impl FnOnce() -> Map) {
    let (map, mask) = (handles.add_map(&bytes, describe), 1 << (CLEARED_BIT % 8));
    if bytes[CLEARED_BIT / 8] & mask != 0 {
        bytes[CLEARED_BIT / 8] &= !mask;
        handles.add_map(&bytes, || Map { edited_bit: Some(CLEARED_BIT), ..map });
    }
}

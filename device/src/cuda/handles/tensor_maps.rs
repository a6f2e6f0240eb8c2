//! A tensor map's recipe: the arguments of the call that encoded it.

use krec_capture::{Address, Attribute};

use super::{HandleCalls, damaged};
use crate::{Error, Result};

const TILED: &str = "tensor_map.tiled";
const IM2COL: &str = "tensor_map.im2col";
const IM2COL_WIDE: &str = "tensor_map.im2col_wide";
const MAX_RANK: usize = 5;

/// `CUtensorMap`.
#[repr(C, align(128))]
pub struct Opaque([u8; 128]);

/// What all three encoding calls take.
pub struct Tensor<'a> {
    /// The type of an element.
    pub data_type: u32,
    /// Its first element.
    pub address: Address,
    /// The elements in each dimension.
    pub sizes: &'a [u64],
    /// The bytes between elements, in each dimension but the first.
    pub strides: &'a [u64],
    /// The elements that a copy moves on by, in each dimension.
    pub steps: &'a [u32],
    /// The interleave, swizzle, L2 promotion and fill.
    pub modes: [u32; 4],
}

impl Tensor<'_> {
    /// The recipe of a `cuTensorMapEncodeTiled`.
    pub fn tiled(&self, tile: &[u32]) -> Attribute {
        self.recipe(TILED, tile.iter().map(|&size| size.into()))
    }

    /// The recipe of a `cuTensorMapEncodeIm2col`.
    pub fn im2col(&self, corners: [&[i32]; 2], channels: u32, pixels: u32) -> Attribute {
        let corners = corners.into_iter().flatten().map(|&offset| offset.into());
        self.recipe(IM2COL, [channels.into(), pixels.into()].into_iter().chain(corners))
    }

    /// The recipe of a `cuTensorMapEncodeIm2colWide`.
    pub fn im2col_wide(
        &self,
        corners: [i32; 2],
        channels: u32,
        pixels: u32,
        mode: u32,
    ) -> Attribute {
        let counts = [channels, pixels, mode].map(i64::from);
        self.recipe(IM2COL_WIDE, counts.into_iter().chain(corners.map(i64::from)))
    }

    fn recipe(&self, name: &str, rest: impl Iterator<Item = i64>) -> Attribute {
        let head = [self.data_type, self.sizes.len() as u32].into_iter().chain(self.modes);
        let values = (head.map(i64::from))
            .chain(self.sizes.iter().chain(self.strides).map(|&number| number as i64))
            .chain(self.steps.iter().map(|&step| step.into()))
            .chain(rest);
        Attribute { address: Some(self.address), ..Attribute::with_values(name, values) }
    }
}

/// `values` as an array that is long enough for any rank.
fn padded<T>(values: &[i64], convert: fn(i64) -> T) -> [T; MAX_RANK] {
    std::array::from_fn(|index| convert(values.get(index).copied().unwrap_or(0)))
}

/// Has the driver encode `recipe`, in the current context.
pub(super) fn encode(calls: &HandleCalls, recipe: &Attribute) -> Result<Vec<u8>> {
    if ![TILED, IM2COL, IM2COL_WIDE].contains(&&*recipe.name) {
        return Err(Error::unknown_attribute(&recipe.name));
    }
    let mut rest = &recipe.values[..];
    let mut take = |count: usize| rest.split_off(..count).ok_or_else(|| damaged(recipe));
    let [data_type, rank, ..] = padded(take(2)?, |it| it as u32);
    let [interleave, swizzle, promotion, fill, _] = padded(take(4)?, |it| it as u32);
    let count = rank as usize;
    let address = recipe.address.filter(|_| (1..=MAX_RANK).contains(&count));
    let address = address.ok_or_else(|| damaged(recipe))?.0;
    let (sizes, strides) = (take(count)?, take(count - 1)?);
    let (sizes, strides) = (padded(sizes, |it| it as u64), padded(strides, |it| it as u64));
    let (steps, mut map) = (padded(take(count)?, |it| it as u32), Opaque([0; 128]));
    let (sizes, strides, steps) = (sizes.as_ptr(), strides.as_ptr(), steps.as_ptr());
    #[rustfmt::skip]
    // SAFETY: each array has an entry for every dimension, and the driver checks their values.
    let encoded = unsafe {
        match &*recipe.name {
            TILED => calls.cuTensorMapEncodeTiled(
                &mut map, data_type, rank, address, sizes, strides,
                padded(take(count)?, |it| it as u32).as_ptr(), steps,
                interleave, swizzle, promotion, fill,
            ),
            IM2COL => {
                let [channels, pixels, ..] = padded(take(2)?, |it| it as u32);
                let lower = padded(take(count.saturating_sub(2))?, |it| it as i32);
                let upper = padded(take(count.saturating_sub(2))?, |it| it as i32);
                calls.cuTensorMapEncodeIm2col(
                    &mut map, data_type, rank, address, sizes, strides, lower.as_ptr(),
                    upper.as_ptr(), channels, pixels, steps, interleave, swizzle, promotion, fill,
                )
            }
            _ => {
                let [channels, pixels, mode, ..] = padded(take(3)?, |it| it as u32);
                let [lower, upper, ..] = padded(take(2)?, |it| it as i32);
                calls.cuTensorMapEncodeIm2colWide(
                    &mut map, data_type, rank, address, sizes, strides, lower, upper, channels,
                    pixels, steps, interleave, mode, swizzle, promotion, fill,
                )
            }
        }
    };
    encoded.map(|()| map.0.into())
}

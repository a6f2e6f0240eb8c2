//! Tensor maps. Their bytes hide the address, so that no search for pointers finds it.
//!
//! Kernels can use a tiled map with no interleave, swizzle or steps. Any other is only encoded.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use krec_sim_ptx::Tensor;

use super::prelude::*;
use crate::driver::Locked;
use crate::limits::SM;

/// The words of a map: the hidden address, flags, then the element's size, the rank and whether
/// kernels can use it, a hash of the other arguments, the tile, the sizes, the strides, a checksum.
type Words = [u64; 16];
const FLAGS: usize = 1;
const KIND: usize = 2;
const REST: usize = 3;
const TILE: usize = 4;
const SIZES: usize = 5;
const STRIDES: usize = 10;
const CHECKSUM: usize = 15;

const DISGUISE: u64 = 0x9e37_79b9_7f4a_7c15;
/// Programs clear this flag after encoding a small tensor (Triton's `driver.c`). It has no effect.
const CLEARABLE: u64 = 1 << 21;
/// The bytes of an element of each `CUtensorMapDataType` that is not packed.
const ELEMENT_BYTES: [u64; 13] = [1, 2, 4, 4, 8, 8, 2, 4, 8, 2, 4, 4, 4];

fn hash(value: impl std::hash::Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

fn checksum(mut words: Words) -> u64 {
    words[FLAGS] |= CLEARABLE;
    hash(&words[..CHECKSUM])
}

/// What a kernel finds in `map`, unless that is damaged or of a kind that kernels cannot use.
pub fn decode_tensor_map(map: &[u8; 128]) -> Option<Tensor> {
    let words: Words = std::array::from_fn(|at| u64::from_le_bytes(map.as_chunks().0[at]));
    let [element, rank, usable, ..] = words[KIND].to_le_bytes();
    let rank = usize::from(rank);
    (words[CHECKSUM] == checksum(words) && usable == 1).then(|| Tensor {
        address: words[0].reverse_bits() ^ DISGUISE,
        sizes: words[SIZES..][..rank].into(),
        strides: [&[element.into()], &words[STRIDES..][..rank - 1]].concat(),
        tile: words[TILE].to_le_bytes()[..rank].iter().map(|&less| u64::from(less) + 1).collect(),
    })
}

fn store(driver: &mut Locked, map: Out<Words>, mut words: Words, address: u64) -> Result {
    driver.current()?;
    require!(*SM >= 90, CUDA_ERROR_NOT_SUPPORTED, "tensor maps need compute capability 9.0");
    let aligned = map.address().is_multiple_of(64) && address.is_multiple_of(16);
    require!(aligned, CUDA_ERROR_INVALID_VALUE, "the map or the tensor is misaligned");
    words[0] = (address ^ DISGUISE).reverse_bits();
    words[CHECKSUM] = checksum(words);
    map.set(words)
}

/// Checks and encodes what every kind of map has. `modes` are the interleave, swizzle, L2 promotion
/// and fill, and `inner` is the elements in a row of a tile.
fn common(
    (data_type, rank): (u32, u32),
    [sizes, strides]: [In<u64>; 2],
    steps: In<u32>,
    modes: [u32; 4],
    inner: u32,
) -> Result<Words> {
    let element = ELEMENT_BYTES.get(data_type as usize).copied();
    let element = element.ok_or_else(|| error!(CUDA_ERROR_INVALID_VALUE, "type {data_type}"))?;
    let [interleave, swizzle, promotion, fill] = modes;
    let valid = (if interleave == 0 { 1 } else { 3 }..=5).contains(&rank);
    require!(valid, CUDA_ERROR_INVALID_VALUE, "the rank cannot be {rank}");
    let valid =
        interleave <= 2 && swizzle <= 3 && promotion <= 3 && fill <= (data_type >= 6).into();
    require!(valid, CUDA_ERROR_INVALID_VALUE, "the modes {modes:?} are invalid");
    let fits = interleave != 0 || swizzle == 0 || u64::from(inner) * element <= 16 << swizzle;
    require!(fits, CUDA_ERROR_INVALID_VALUE, "a row of a tile is wider than its swizzle");
    let rank = rank as usize;
    let (sizes, strides, steps) = (sizes.all(rank)?, strides.all(rank - 1)?, steps.all(rank)?);
    let valid = sizes.iter().all(|size| (1..=1 << 32).contains(size))
        && strides.iter().all(|&stride| stride.is_multiple_of(16) && stride < 1 << 40)
        && steps.iter().all(|step| (1..=8).contains(step));
    require!(valid, CUDA_ERROR_INVALID_VALUE, "a size, a stride or a step is invalid");
    let mut words = [0; 16];
    (words[FLAGS], words[KIND]) = (CLEARABLE, element | (rank as u64) << 8);
    words[REST] = hash((data_type, modes, steps, inner));
    words[SIZES..][..rank].copy_from_slice(&sizes);
    words[STRIDES..][..rank - 1].copy_from_slice(&strides);
    Ok(words)
}

#[rustfmt::skip]
pub extern "C" fn cuTensorMapEncodeTiled(
    map: Out<Words>, data_type: u32, rank: u32, address: u64, sizes: In<u64>, strides: In<u64>,
    tile: In<u32>, steps: In<u32>, interleave: u32, swizzle: u32, promotion: u32, fill: u32,
) -> Status {
    call(|driver| {
        let modes = [interleave, swizzle, promotion, fill];
        let mut words = common((data_type, rank), [sizes, strides], steps, modes, tile.get()?)?;
        let tile = tile.all(rank as usize)?;
        let row = u64::from(tile[0]) * ELEMENT_BYTES[data_type as usize];
        let valid = tile.iter().all(|size| (1..=256).contains(size))
            && (interleave != 0 || row.is_multiple_of(16));
        require!(valid, CUDA_ERROR_INVALID_VALUE, "no tile has the sizes {tile:?}");
        words[TILE] = tile.iter().rev().fold(0, |packed, &size| packed << 8 | u64::from(size - 1));
        let single_steps = steps.all(rank as usize)?.iter().all(|&step| step == 1);
        words[KIND] |= u64::from(interleave == 0 && swizzle == 0 && single_steps) << 16;
        store(driver, map, words, address)
    })
}

fn check_column(rank: u32, channels: u32, pixels: u32) -> Result {
    let valid = rank >= 3 && channels <= 256 && pixels <= 1024;
    require!(valid, CUDA_ERROR_INVALID_VALUE, "rank {rank}, {channels} channels, {pixels} pixels");
    Ok(())
}

#[rustfmt::skip]
pub extern "C" fn cuTensorMapEncodeIm2col(
    map: Out<Words>, data_type: u32, rank: u32, address: u64, sizes: In<u64>, strides: In<u64>,
    lower: In<i32>, upper: In<i32>, channels: u32, pixels: u32, steps: In<u32>,
    interleave: u32, swizzle: u32, promotion: u32, fill: u32,
) -> Status {
    call(|driver| {
        let modes = [interleave, swizzle, promotion, fill];
        let mut words = common((data_type, rank), [sizes, strides], steps, modes, channels)?;
        check_column(rank, channels, pixels)?;
        words[TILE] = hash((lower.all(rank as usize - 2)?, upper.all(rank as usize - 2)?, pixels));
        store(driver, map, words, address)
    })
}

#[rustfmt::skip]
pub extern "C" fn cuTensorMapEncodeIm2colWide(
    map: Out<Words>, data_type: u32, rank: u32, address: u64, sizes: In<u64>, strides: In<u64>,
    lower: i32, upper: i32, channels: u32, pixels: u32, steps: In<u32>,
    interleave: u32, mode: u32, swizzle: u32, promotion: u32, fill: u32,
) -> Status {
    call(|driver| {
        require!(*SM >= 100, CUDA_ERROR_NOT_SUPPORTED, "it needs compute capability 10.0");
        let modes = [interleave, swizzle, promotion, fill];
        let mut words = common((data_type, rank), [sizes, strides], steps, modes, channels)?;
        check_column(rank, channels, pixels)?;
        require!(mode <= 1, CUDA_ERROR_INVALID_VALUE, "there is no mode {mode}");
        words[TILE] = hash((lower, upper, pixels, mode));
        store(driver, map, words, address)
    })
}

pub extern "C" fn cuTensorMapReplaceAddress(map: Out<Words>, address: u64) -> Status {
    call(|driver| {
        let words = map.get()?;
        require!(words[CHECKSUM] == checksum(words), CUDA_ERROR_INVALID_VALUE, "it is no map");
        store(driver, map, words, address)
    })
}

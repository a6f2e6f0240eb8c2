//! Memory instructions: how each format finds its addresses.
//!
//! What is then moved is the same in all formats, and is in `transfer` and `atomic`.

mod atomic;
mod buffer;
mod gws;
mod lds;
mod place;
mod transfer;

use std::array;
use std::sync::LazyLock;
use std::time::Instant;

pub(crate) use buffer::{SCRATCH_RESOURCE, buffer};
pub(crate) use lds::lds;
use place::Place;
use transfer::Transfer;

use crate::decode::{Decoded, Encoding, Step, fallible, lacking, local, refuse};
use crate::memory::Addresses;
use crate::operand::{Kind, Scalar, scalar_registers};
use crate::wave::{FLAT_SCRATCH, Wave, join, sign_extend};
use crate::{Access, Cause};

/// The address that waves are given for their scratch. It is never looked up in device memory.
pub(crate) const SCRATCH_BASE: u64 = 0xfc00_0000_0000;

/// Ticks of 25 MHz, the rate of gfx90a's real-time counter.
fn clock() -> u64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    (START.elapsed().as_nanos() / 40) as u64
}

/// Decodes the SMEM format.
pub(crate) fn scalar(encoding: &Encoding) -> Decoded<Step> {
    let count = match encoding.name {
        "dcache_inv" | "dcache_wb" | "dcache_inv_vol" | "dcache_wb_vol" => return local(|_| ()),
        "memtime" | "memrealtime" => {
            let destination = scalar_registers(encoding.bits(6, 7), 2)?;
            return local(move |wave| wave.set_pair(destination, clock()));
        }
        name if name.starts_with("load_dword") => 1 << encoding.bits(18, 3),
        _ => return lacking(),
    };
    let destination = scalar_registers(encoding.bits(6, 7), count)?;
    let base = scalar_registers(2 * encoding.bits(0, 6), 2)?;
    let (has_register, has_constant) = (encoding.bit(14), encoding.bit(17));
    let constant = if has_constant { sign_extend(encoding.bits(32, 21).into(), 21) } else { 0 };
    let offset = match (has_register, has_constant) {
        (true, _) => encoding.scalar(encoding.bits(57, 7), Kind::B32)?,
        (false, false) => encoding.scalar(encoding.bits(32, 7), Kind::B32)?,
        (false, true) => Scalar::Constant(0),
    };
    fallible(move |wave, surroundings| {
        let address = wave.pair(base).wrapping_add(offset.read(wave)).wrapping_add_signed(constant);
        let mut words = [[0; 4]; 16];
        surroundings.bus.read(address & !3, words[..count].as_flattened_mut(), Access::Read)?;
        for (register, word) in wave.s[destination..][..count].iter_mut().zip(words) {
            *register = u32::from_le_bytes(word);
        }
        Ok(())
    })
}

/// How an instruction of the FLAT format makes its addresses, before the constant is added.
#[derive(Clone, Copy)]
enum Base {
    VectorPair(usize),
    Vector(usize),
    Scalar(Scalar),
    ScalarAndVector(Scalar, usize),
}

impl Base {
    fn addresses(self, wave: &Wave, offset: i64) -> Addresses {
        let add = |base: u64, row: usize| {
            let (base, row) = (base.wrapping_add_signed(offset), &wave.v[row]);
            array::from_fn(|lane| base.wrapping_add(row[lane].into()))
        };
        match self {
            Self::VectorPair(first) => {
                let (low, high) = (&wave.v[first], &wave.v[first + 1]);
                array::from_fn(|lane| join(low[lane], high[lane]).wrapping_add_signed(offset))
            }
            Self::Vector(row) => add(0, row),
            Self::Scalar(base) => [base.read(wave).wrapping_add_signed(offset); 64],
            Self::ScalarAndVector(base, row) => add(base.read(wave), row),
        }
    }
}

/// Decodes the FLAT format, which also has the `global_` and `scratch_` instructions.
pub(crate) fn flat(encoding: &Encoding) -> Decoded<Step> {
    const FLAT: u32 = 0;
    const SCRATCH: u32 = 1;
    const GLOBAL: u32 = 2;
    const OFF: u32 = 0x7f;
    refuse(encoding.bit(13), "lds")?;
    let (segment, vector, scalar) =
        (encoding.bits(14, 2), encoding.bits(32, 8), encoding.bits(48, 7));
    let base = match (segment, scalar) {
        (FLAT, _) | (GLOBAL, OFF) => Base::VectorPair(encoding.vector(vector, 2)?),
        (GLOBAL, _) => {
            Base::ScalarAndVector(encoding.scalar(scalar, Kind::B64)?, encoding.vector(vector, 1)?)
        }
        (SCRATCH, OFF) => Base::Vector(encoding.vector(vector, 1)?),
        (SCRATCH, _) => Base::Scalar(encoding.scalar(scalar, Kind::B32)?),
        _ => return Err("there is no such segment".into()),
    };
    let offset = sign_extend(encoding.bits(0, if segment == FLAT { 12 } else { 13 }).into(), 13);
    let (data, result) = (encoding.bits(40, 8), encoding.bits(56, 8));
    let transfer = Transfer::decode(encoding, data, result, encoding.bit(16))?;
    let apertures = encoding.target.apertures;
    fallible(move |wave, surroundings| {
        let addresses = base.addresses(wave, offset);
        if segment != SCRATCH && transfer.run_in_one_region(wave, surroundings.bus, &addresses) {
            return Ok(());
        }
        let has_scratch = wave.pair(FLAT_SCRATCH) == SCRATCH_BASE;
        transfer.run(wave, surroundings, |lane, byte| {
            let address = addresses[lane].wrapping_add(byte.into());
            let within = |aperture: u64| segment == FLAT && address >> 32 == aperture >> 32;
            if within(apertures.shared) {
                Ok(Place::Lds(address as u32))
            } else if segment != SCRATCH && !within(apertures.private) {
                Ok(Place::Device(address))
            } else if has_scratch {
                Ok(Place::Scratch(address as u32))
            } else {
                Err(Cause::Unsupported("scratch access without FLAT_SCRATCH set up".into()))
            }
        })
    })
}

//! Moves between lanes, and between registers of different sorts.

use std::array;

use super::operation::Values;
use crate::decode::{Decoded, Encoding, Format, Step, local, refuse};
use crate::operand::{Kind, scalar_registers};
use crate::wave::{LANES, field};

/// Data-parallel primitives: the first source comes from another lane.
pub(super) struct Dpp {
    /// The lane that each lane reads, if there is one.
    from: [Option<u8>; LANES],
    /// The lanes that the row and bank masks allow to be written.
    enabled: u64,
    /// A lane without a source reads 0, instead of being left alone.
    zero_fill: bool,
}

fn source_lane(control: u32, lane: u32) -> Decoded<Option<u32>> {
    let (row, column, count) = (lane & !15, lane & 15, control & 15);
    Ok(match control {
        0..=0xff => Some(lane & !3 | field(control, 2 * (lane & 3), 2)),
        0x101..=0x10f => (column + count < 16).then_some(lane + count),
        0x111..=0x11f => column.checked_sub(count).map(|column| row | column),
        0x121..=0x12f => Some(row | column.wrapping_sub(count) & 15),
        0x130 => (lane < 63).then_some(lane + 1),
        0x134 => Some((lane + 1) % 64),
        0x138 => lane.checked_sub(1),
        0x13c => Some((lane + 63) % 64),
        0x140 => Some(lane ^ 15),
        0x141 => Some(lane ^ 7),
        0x142 => row.checked_sub(1),
        0x143 => (lane >= 32).then_some(31),
        0x150..=0x15f => Some(row | count),
        _ => return Err(format!("there is no DPP control {control:#x}")),
    })
}

impl Dpp {
    pub fn decode(encoding: &Encoding) -> Decoded<Self> {
        let mut dpp = Self { from: [None; LANES], enabled: 0, zero_fill: encoding.bit(51) };
        for (from, lane) in dpp.from.iter_mut().zip(0..) {
            *from = source_lane(encoding.bits(40, 9), lane)?.map(|from| from as u8);
            let enabled = encoding.bit(60 + lane / 16) && encoding.bit(56 + lane / 4 % 4);
            dpp.enabled |= u64::from(enabled) << lane;
        }
        Ok(dpp)
    }

    /// Moves the values, and returns the lanes that are to be written.
    pub fn permute(&self, values: &mut Values, active: u64) -> u64 {
        let from = self.from.map(|from| from.filter(|from| active >> from & 1 == 1));
        for row in [&mut values.low, &mut values.high] {
            *row = array::from_fn(|lane| from[lane].map_or(0, |from| row[usize::from(from)]));
        }
        let fed = (0..LANES).filter(|&lane| self.zero_fill || from[lane].is_some());
        active & self.enabled & fed.fold(0, |mask, lane| mask | 1 << lane)
    }
}

/// Decodes the instruction if it is a move that the common path cannot make.
pub(super) fn special_move(encoding: &Encoding) -> Decoded<Option<Step>> {
    let is_short = encoding.format == Format::Vop1;
    let (result, first) = match is_short {
        true => (encoding.bits(17, 8), encoding.bits(0, 9)),
        false => (encoding.bits(0, 8), encoding.bits(32, 9)),
    };
    let source = |accumulator| match first.checked_sub(256) {
        Some(number) => encoding.vector_or_accumulator(accumulator, number, 1),
        None => Err("its source must be a vector register".into()),
    };
    let chosen_lane = || encoding.scalar(encoding.bits(41, 9), Kind::B32);
    let step = match encoding.name {
        "nop" => local(|_| ()),
        "readfirstlane_b32" => {
            let (to, from) = (scalar_registers(result, 1)?, source(false)?);
            local(move |wave| {
                wave.s[to] = wave.v[from][wave.exec().trailing_zeros() as usize % LANES]
            })
        }
        "readlane_b32" => {
            let (to, from, lane) = (scalar_registers(result, 1)?, source(false)?, chosen_lane()?);
            local(move |wave| wave.s[to] = wave.v[from][lane.read(wave) as usize % LANES])
        }
        "writelane_b32" => {
            let (to, lane) = (encoding.vector(result, 1)?, chosen_lane()?);
            let from = encoding.scalar(first, Kind::B32)?;
            local(move |wave| {
                let (lane, value) = (lane.read(wave) as usize % LANES, from.read(wave));
                wave.v[to][lane] = value as u32;
            })
        }
        "swap_b32" => {
            let (a, b) = (encoding.vector(result, 1)?, source(false)?);
            local(move |wave| {
                let (old_a, old_b) = (wave.v[a], wave.v[b]);
                wave.set_row(a, wave.exec(), &old_b);
                wave.set_row(b, wave.exec(), &old_a);
            })
        }
        "accvgpr_write_b32" if first < 256 => {
            let to = encoding.vector_or_accumulator(true, result, 1)?;
            let from = encoding.scalar(first, Kind::B32)?;
            local(move |wave| wave.set_row(to, wave.exec(), &[from.read(wave) as u32; LANES]))
        }
        name @ ("accvgpr_write_b32" | "accvgpr_read_b32" | "accvgpr_mov_b32") => {
            let to = encoding.vector_or_accumulator(name != "accvgpr_read_b32", result, 1)?;
            let from = source(name != "accvgpr_write_b32")?;
            local(move |wave| {
                let values = wave.v[from];
                wave.set_row(to, wave.exec(), &values);
            })
        }
        _ => return Ok(None),
    };
    let modified = encoding.bits(8, 8) != 0 || encoding.bits(59, 5) != 0;
    refuse(encoding.format == Format::Vop3 && modified, "modifiers")?;
    step.map(Some)
}

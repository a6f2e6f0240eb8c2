//! The DS format: LDS, and the exchanges between lanes that use its hardware.

use std::array;

use super::place::Place;
use super::transfer::{Shape, Transfer};
use super::{atomic, gws};
use crate::decode::{Decoded, Encoding, Step, fallible, lacking, local, refuse};
use crate::wave::{LANES, Row, field, lanes};

// The first bits of the register fields.
const ADDRESS: u32 = 32;
const DATA: [u32; 2] = [40, 48];
const RESULT: u32 = 56;

fn rows(encoding: &Encoding, position: u32, count: usize) -> Decoded<usize> {
    encoding.vector_or_accumulator(encoding.bit(25), encoding.bits(position, 8), count)
}

/// The transfers that an instruction makes, each with its offset in bytes.
fn transfers(encoding: &Encoding, stem: &str, rest: &str) -> Decoded<Vec<(Transfer, u32)>> {
    let rows = |position, count| rows(encoding, position, count);
    let transfer = match stem {
        "read" | "write" => {
            let shape = Shape::parse(rest)?;
            if stem == "read" {
                Transfer::Load(shape, rows(RESULT, shape.registers)?)
            } else {
                Transfer::Store(shape, rows(DATA[0], shape.registers)?)
            }
        }
        "read2" | "read2st64" | "write2" | "write2st64" => {
            let shape = Shape::parse(rest)?;
            let count = shape.registers;
            let stride = 4 * count as u32 * if stem.ends_with("st64") { 64 } else { 1 };
            let part = |index: usize| {
                let transfer = if stem.starts_with("read") {
                    Transfer::Load(shape, rows(RESULT, 2 * count)? + index * count)
                } else {
                    Transfer::Store(shape, rows(DATA[index], count)?)
                };
                Ok((transfer, stride * encoding.bits(8 * index as u32, 8)))
            };
            return (0..2).map(part).collect();
        }
        _ => {
            let of = rest.trim_start_matches("rtn_");
            let registers = if of.ends_with("64") { 2 } else { 1 };
            let (update, count) = atomic::operation(stem, of)?;
            let operands = [rows(DATA[0], registers)?, rows(DATA[count - 1], registers)?];
            let result = (of != rest).then(|| rows(RESULT, registers)).transpose()?;
            Transfer::Atomic { update, registers, operands, result }
        }
    };
    Ok(vec![(transfer, encoding.bits(0, 16))])
}

/// The lane that `lane` reads in `ds_swizzle_b32`.
fn swizzled(pattern: u32, lane: u32) -> u32 {
    if pattern & 0x8000 != 0 {
        lane & !3 | field(pattern, 2 * (lane & 3), 2)
    } else {
        let [and, or, xor] = [0, 5, 10].map(|first| field(pattern, first, 5));
        lane & 32 | ((lane & and | or) ^ xor)
    }
}

fn exchange(encoding: &Encoding, stem: &str) -> Decoded<Step> {
    let (offset, result) = (encoding.bits(0, 16), rows(encoding, RESULT, 1)?);
    let address = encoding.vector(encoding.bits(ADDRESS, 8), 1)?;
    let (swizzles, pushes) = (stem == "swizzle", stem == "permute");
    refuse(swizzles && offset >= 0xc000, "a rotation or FFT pattern")?;
    let data = if swizzles { address } else { rows(encoding, DATA[0], 1)? };
    local(move |wave| {
        let (active, data) = (wave.exec(), &wave.v[data]);
        let partner = |lane: usize| match swizzles {
            true => swizzled(offset, lane as u32) as usize,
            false => wave.v[address][lane].wrapping_add(offset) as usize / 4 % LANES,
        };
        let mut values: Row = [0; LANES];
        if pushes {
            lanes(active).for_each(|lane| values[partner(lane)] = data[lane]);
        } else {
            let offered = |lane: usize| if active >> lane & 1 == 1 { data[lane] } else { 0 };
            values = array::from_fn(|lane| offered(partner(lane)));
        }
        wave.set_row(result, active, &values);
    })
}

pub(crate) fn lds(encoding: &Encoding) -> Decoded<Step> {
    if encoding.name.starts_with("gws_") && encoding.bit(16) {
        return gws::decode(encoding);
    }
    refuse(encoding.bit(16), "gds")?;
    let Some((stem, rest)) = encoding.name.split_once('_') else { return lacking() };
    if matches!(stem, "swizzle" | "permute" | "bpermute") {
        return exchange(encoding, stem);
    }
    let transfers = transfers(encoding, stem, rest)?;
    let address = encoding.vector(encoding.bits(ADDRESS, 8), 1)?;
    fallible(move |wave, surroundings| {
        let addresses = wave.v[address];
        transfers.iter().try_for_each(|&(transfer, offset)| {
            transfer.run(wave, surroundings, |lane, byte| {
                Ok(Place::Lds(addresses[lane].wrapping_add(offset + byte)))
            })
        })
    })
}

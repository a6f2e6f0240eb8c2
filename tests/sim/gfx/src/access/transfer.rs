//! What a vector memory instruction moves between registers and memory.

use super::atomic::{self, Update};
use super::place::{Place, View};
use crate::Cause;
use crate::decode::{Decoded, Encoding, lacking};
use crate::memory::{Addresses, Bus};
use crate::wave::{Surroundings, Wave, join, lanes, sign_extend};

/// The size of a load or store, and where its data sits in the registers.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    /// Bytes for each register.
    unit: usize,
    pub registers: usize,
    signed: bool,
    /// The first bit of the half register that a `d16` instruction uses.
    half: Option<u32>,
}

impl Shape {
    /// Reads the end of a name, such as `dwordx2`, `b64` or `sbyte_d16_hi`.
    pub fn parse(text: &str) -> Decoded<Self> {
        let (size, half) = match text.split_once('_') {
            Some((size, "d16")) => (size, Some(0)),
            Some((size, "d16_hi")) => (size, Some(16)),
            _ => (text, None),
        };
        let (unit, registers) = match size {
            "byte" | "ubyte" | "sbyte" | "b8" | "u8" | "i8" => (1, 1),
            "short" | "ushort" | "sshort" | "b16" | "u16" | "i16" => (2, 1),
            "dword" | "b32" => (4, 1),
            "dwordx2" | "b64" => (4, 2),
            "dwordx3" | "b96" => (4, 3),
            "dwordx4" | "b128" => (4, 4),
            _ => return lacking(),
        };
        Ok(Self {
            unit,
            registers,
            signed: matches!(size, "sbyte" | "sshort" | "i8" | "i16"),
            half,
        })
    }

    /// A register after `bits` were loaded into it.
    fn merge(self, old: u32, bits: u64) -> u32 {
        let value =
            if self.signed { sign_extend(bits, 8 * self.unit as u32) as u32 } else { bits as u32 };
        self.half.map_or(value, |first| old & !(0xffff << first) | (value & 0xffff) << first)
    }
}

/// The numbers are places in [`Wave::v`].
#[derive(Clone, Copy)]
pub(super) enum Transfer {
    Load(Shape, usize),
    Store(Shape, usize),
    Atomic { update: Update, registers: usize, operands: [usize; 2], result: Option<usize> },
}

impl Transfer {
    /// Decodes what the FLAT and MUBUF formats share. `returns` is the GLC bit.
    pub fn decode(encoding: &Encoding, data: u32, result: u32, returns: bool) -> Decoded<Self> {
        let rows = |number, count| encoding.vector_or_accumulator(encoding.bit(55), number, count);
        match encoding.name.split_once('_') {
            Some(("load", shape)) => {
                let shape = Shape::parse(shape)?;
                Ok(Self::Load(shape, rows(result, shape.registers)?))
            }
            Some(("store", shape)) => {
                let shape = Shape::parse(shape)?;
                Ok(Self::Store(shape, rows(data, shape.registers)?))
            }
            Some(("atomic", name)) => {
                let (stem, of) = match name.rsplit_once('_') {
                    Some((stem, "x2")) => (stem, "b64"),
                    split => split.unwrap_or((name, "b32")),
                };
                let registers = if of.ends_with("64") { 2 } else { 1 };
                let (update, count) = atomic::operation(stem, of)?;
                let first = rows(data, count * registers)?;
                let operands = [first, first + (count - 1) * registers];
                let result = returns.then(|| rows(result, registers)).transpose()?;
                Ok(Self::Atomic { update, registers, operands, result })
            }
            _ => lacking(),
        }
    }

    /// How many bytes each lane touches.
    pub fn size(self) -> u32 {
        match self {
            Self::Load(shape, _) | Self::Store(shape, _) => (shape.unit * shape.registers) as u32,
            Self::Atomic { registers, .. } => 4 * registers as u32,
        }
    }

    /// The fast path, for a plain load or store within one region of device memory. Returns
    /// false, having done nothing, for anything else.
    pub fn run_in_one_region(self, wave: &mut Wave, bus: &mut Bus, at: &Addresses) -> bool {
        let active = wave.exec();
        match self {
            Self::Load(Shape { unit, registers, signed: false, half: None }, first) => {
                let rows = &mut wave.v[first..first + registers];
                match unit {
                    1 => bus.gather::<u8>(at, active, rows),
                    2 => bus.gather::<u16>(at, active, rows),
                    _ => bus.gather::<u32>(at, active, rows),
                }
            }
            Self::Store(Shape { unit, registers, half: None, .. }, first) => {
                let rows = &wave.v[first..first + registers];
                match unit {
                    1 => bus.scatter::<u8>(at, active, rows),
                    2 => bus.scatter::<u16>(at, active, rows),
                    _ => bus.scatter::<u32>(at, active, rows),
                }
            }
            _ => false,
        }
    }

    /// Runs lane by lane. `place` is given a lane, and an offset within that lane's data.
    pub fn run(
        self,
        wave: &mut Wave,
        surroundings: &mut Surroundings,
        place: impl Fn(usize, u32) -> Result<Place, Cause>,
    ) -> Result<(), Cause> {
        for lane in lanes(wave.exec()) {
            let mut view = View { wave, surroundings, lane };
            match self {
                Self::Load(shape, first) => {
                    for index in 0..shape.registers {
                        let bits = view.load(place(lane, 4 * index as u32)?, shape.unit)?;
                        let register = &mut view.wave.v[first + index][lane];
                        *register = shape.merge(*register, bits);
                    }
                }
                Self::Store(shape, first) => {
                    for index in 0..shape.registers {
                        let value = view.wave.v[first + index][lane] >> shape.half.unwrap_or(0);
                        view.store(place(lane, 4 * index as u32)?, shape.unit, value.into())?;
                    }
                }
                Self::Atomic { update, registers, operands, result } => {
                    let v = &view.wave.v;
                    let high = |first: usize| if registers == 2 { v[first + 1][lane] } else { 0 };
                    let [a, b] = operands.map(|first| join(v[first][lane], high(first)));
                    let old =
                        view.update(place(lane, 0)?, 4 * registers, |old| update(old, a, b))?;
                    if let Some(first) = result {
                        for index in 0..registers {
                            wave.v[first + index][lane] = (old >> (32 * index)) as u32;
                        }
                    }
                }
            }
        }
        Ok(())
    }
}

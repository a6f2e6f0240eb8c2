//! Operand fields: registers, inline constants and literals.

use half::f16;

use crate::decode::{Decoded, Encoding, Format};
use crate::wave::{EXEC, M0, VCC, Wave};

/// The type of an operand, as far as it decides how the operand is read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    /// There is no such operand.
    Absent,
    /// One bit for each lane, in a pair of scalar registers.
    Mask,
    B16,
    B32,
    B64,
    I64,
    F16,
    F32,
    F64,
}

impl Kind {
    /// The kind of the integer type that ends a scalar instruction's name.
    pub fn of_scalar(name: &str) -> Self {
        match name {
            _ if name.ends_with("i64") => Self::I64,
            _ if name.ends_with("64") => Self::B64,
            _ => Self::B32,
        }
    }

    pub fn bits(self) -> u32 {
        match self {
            Self::Absent => 0,
            Self::B16 | Self::F16 => 16,
            Self::B32 | Self::F32 => 32,
            Self::Mask | Self::B64 | Self::I64 | Self::F64 => 64,
        }
    }

    pub fn registers(self) -> usize {
        self.bits().div_ceil(32) as usize
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::F32 | Self::F64)
    }
}

/// A value that is the same in every lane.
#[derive(Clone, Copy)]
pub(crate) enum Scalar {
    Register(usize),
    Pair(usize),
    Constant(u64),
    /// Whether a pair of registers is zero.
    IsZero(usize),
    Scc,
}

impl Scalar {
    pub fn read(self, wave: &Wave) -> u64 {
        match self {
            Self::Register(register) => wave.s[register].into(),
            Self::Pair(first) => wave.pair(first),
            Self::Constant(value) => value,
            Self::IsZero(first) => (wave.pair(first) == 0).into(),
            Self::Scc => wave.scc.into(),
        }
    }
}

/// One scalar register, or a pair, that an instruction writes.
#[derive(Clone, Copy)]
pub(crate) struct ScalarDestination {
    first: usize,
    wide: bool,
}

impl ScalarDestination {
    pub fn new(code: u32, kind: Kind) -> Decoded<Self> {
        Ok(Self { first: scalar_registers(code, kind.registers())?, wide: kind.registers() == 2 })
    }

    pub fn read(self, wave: &Wave) -> u64 {
        if self.wide { wave.pair(self.first) } else { wave.s[self.first].into() }
    }

    pub fn write(self, wave: &mut Wave, value: u64) {
        if self.wide {
            wave.set_pair(self.first, value);
        } else {
            wave.s[self.first] = value as u32;
        }
    }
}

/// Checks `count` scalar registers from `code` up. Those of the trap handler are not a kernel's.
pub(crate) fn scalar_registers(code: u32, count: usize) -> Decoded<usize> {
    let first = code as usize;
    let exists = |register| register < VCC + 2 || [M0, EXEC, EXEC + 1].contains(&register);
    if (first..first + count).all(exists) && first.is_multiple_of(count.clamp(1, 4)) {
        Ok(first)
    } else {
        Err(format!("operand {code} does not begin {count} aligned scalar registers"))
    }
}

/// Operands 240 to 248. The last is 1/(2π) as the hardware rounds it.
const FLOATS: [f64; 9] =
    [0.5, -0.5, 1.0, -1.0, 2.0, -2.0, 4.0, -4.0, f64::from_bits(0x3fc4_5f30_6dc9_c882)];

impl Encoding<'_> {
    /// The source that an 8-bit operand field names.
    pub fn scalar(&self, code: u32, kind: Kind) -> Decoded<Scalar> {
        use Format::*;
        let wide = kind.registers() == 2;
        let apertures = self.target.apertures;
        let constant = match code {
            0..128 if wide => return Ok(Scalar::Pair(scalar_registers(code, 2)?)),
            0..128 => return Ok(Scalar::Register(scalar_registers(code, 1)?)),
            128..=192 => u64::from(code - 128),
            193..=208 => (192 - i64::from(code)) as u64,
            235 if wide => apertures.shared,
            237 if wide => apertures.private,
            240..=248 => {
                let value = FLOATS[code as usize - 240];
                match kind {
                    Kind::F16 => f16::from_f64(value).to_bits().into(),
                    _ if wide => value.to_bits(),
                    _ => (value as f32).to_bits().into(),
                }
            }
            251 => return Ok(Scalar::IsZero(VCC)),
            252 => return Ok(Scalar::IsZero(EXEC)),
            253 => return Ok(Scalar::Scc),
            255 if matches!(self.format, Sop1 | Sop2 | Sopc | Vop1 | Vop2 | Vopc) => match kind {
                Kind::F64 => u64::from(self.words[1]) << 32,
                Kind::I64 => self.words[1] as i32 as u64,
                _ => self.words[1].into(),
            },
            _ => return Err(format!("cannot read operand {code}")),
        };
        Ok(Scalar::Constant(if wide { constant } else { constant & 0xffff_ffff }))
    }

    /// Checks `count` vector registers from `number` up.
    pub fn vector(&self, number: u32, count: usize) -> Decoded<usize> {
        self.vector_or_accumulator(false, number, count)
    }

    /// The place in [`Wave::v`] of `count` registers of either sort.
    pub fn vector_or_accumulator(
        &self,
        accumulator: bool,
        number: u32,
        count: usize,
    ) -> Decoded<usize> {
        let (sort, start, end) = if accumulator {
            ('a', self.target.first_accumulator, self.target.vector_registers)
        } else {
            ('v', 0, self.target.first_accumulator)
        };
        let (number, allocated) = (number as usize, end - start);
        if number + count > allocated {
            let last = number + count - 1;
            return Err(format!("{sort}{last} is beyond the kernel's {allocated} registers"));
        }
        Ok(start + number)
    }
}

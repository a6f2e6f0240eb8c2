//! Runs a decoded vector instruction: reads and modifies sources, computes, and writes results.

use std::array;

use half::f16;

use super::float::Float;
use super::lanes::Dpp;
use super::operation::{Lane, Operation, Values};
use crate::Cause;
use crate::operand::{Kind, Scalar, ScalarDestination};
use crate::wave::{EXEC, LANES, M0, Row, Wave, field, ones, sign_extend};

/// Room for one instruction's operands, so that none has to clear its own.
#[derive(Default)]
pub(crate) struct Workspace {
    sources: [Values; 4],
    result: Values,
}

#[derive(Clone, Copy)]
pub(super) enum Origin {
    Absent,
    Scalar(Scalar),
    Vector(usize),
    LaneNumber,
}

/// A byte or half of a register.
#[derive(Clone, Copy)]
pub(super) struct Part {
    pub first: u32,
    pub width: u32,
    pub signed: bool,
}

impl Part {
    pub fn half(high: bool) -> Self {
        Self { first: if high { 16 } else { 0 }, width: 16, signed: false }
    }

    fn extend(self, bits: u32) -> u32 {
        let bits = field(bits, 0, self.width);
        if self.signed { sign_extend(bits.into(), self.width) as u32 } else { bits }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Source {
    pub origin: Origin,
    pub part: Option<Part>,
    /// It is an `f16` that the operation takes as `f32`.
    pub widen: bool,
    pub abs: bool,
    pub neg: bool,
}

impl Source {
    pub const ABSENT: Self = Self::plain(Origin::Absent);

    pub const fn plain(origin: Origin) -> Self {
        Self { origin, part: None, widen: false, abs: false, neg: false }
    }

    fn modify(&self, kind: Kind, values: &mut Values) {
        if let Some(part) = self.part {
            values.low.iter_mut().for_each(|bits| *bits = part.extend(*bits >> part.first));
        }
        if self.widen {
            values.low = values.low.map(|bits| f16::from_bits(bits as u16).to_f32().to_bits());
        }
        if self.abs || self.neg {
            let top = (kind.bits() - 1) % 32;
            let (clear, flip) = (u32::from(self.abs) << top, u32::from(self.neg) << top);
            let row = if kind == Kind::F64 { &mut values.high } else { &mut values.low };
            row.iter_mut().for_each(|bits| *bits = *bits & !clear ^ flip);
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Destination {
    pub register: usize,
    pub part: Option<Part>,
    /// The rest of the register keeps its bits, instead of being zeroed or sign-extended.
    pub preserve: bool,
}

pub(super) struct Instruction {
    pub operation: Operation,
    pub sources: [Source; 4],
    pub dpp: Option<Dpp>,
    pub destination: Option<Destination>,
    /// Where a comparison's result or a carry goes.
    pub flags: Option<ScalarDestination>,
    pub writes_exec: bool,
    pub clamp: bool,
}

fn flush_denormals(row: &mut Row) {
    row.iter_mut().filter(|bits| **bits & 0x7f80_0000 == 0).for_each(|bits| *bits &= 1 << 31);
}

/// Limits floats to the range from 0 to 1. NaN becomes 0.
fn clamp<T: Float>(values: &mut Values) {
    for lane in 0..LANES {
        let value: f64 = T::get(values, lane).into();
        Lane::put(T::round(if value > 0.0 { value.min(1.0) } else { 0.0 }), values, lane);
    }
}

fn to_mask(flags: &[u8; LANES]) -> u64 {
    // The product gathers the low bit of each byte into the top byte.
    let gather = |eight: [u8; 8]| u64::from_le_bytes(eight).wrapping_mul(0x0102_0408_1020_4080);
    u64::from_le_bytes(array::from_fn(|byte| (gather(flags.as_chunks().0[byte]) >> 56) as u8))
}

fn from_mask(mask: u64, flags: &mut [u8; LANES]) {
    for (eight, byte) in flags.as_chunks_mut().0.iter_mut().zip(mask.to_le_bytes()) {
        let spread = (u64::from(byte) * 0x0101_0101_0101_0101) & 0x8040_2010_0804_0201;
        *eight = spread.to_le_bytes();
    }
}

/// The register that operand `position` uses, after `s_set_gpr_idx_on` has had its say.
fn indexed(wave: &Wave, position: usize, register: usize, kind: Kind) -> Result<usize, Cause> {
    if !wave.indexing || wave.s[M0] >> (12 + position) & 1 == 0 {
        return Ok(register);
    }
    let register = register + field(wave.s[M0], 0, 8) as usize;
    if register + kind.registers() > wave.v.len() {
        return Err(Cause::Unsupported(format!("indexing v{register}, which is not allocated")));
    }
    Ok(register)
}

impl Instruction {
    /// Whether an `f32` source, and whether an `f32` result, has its denormals flushed.
    fn flushing(&self, wave: &Wave) -> Result<(bool, bool), Cause> {
        let Operation { sources, result, bitwise, .. } = &self.operation;
        let mode = wave.mode & 0xff;
        if mode == 0xf0 || *bitwise {
            return Ok((false, false));
        }
        if mode & 0xcf != 0xc0 && sources.iter().chain([result]).any(|kind| kind.is_float()) {
            return Err(Cause::Unsupported(format!("the floating-point mode {mode:#x}")));
        }
        Ok((mode & 0x10 == 0, mode & 0x20 == 0))
    }

    /// Computes into the workspace, and returns the lanes that are to be written.
    fn compute(&self, wave: &Wave, workspace: &mut Workspace) -> Result<u64, Cause> {
        let (flush_sources, flush_result) = self.flushing(wave)?;
        let mut active = wave.exec();
        for (position, source) in self.sources.iter().enumerate() {
            let (kind, values) =
                (self.operation.sources[position], &mut workspace.sources[position]);
            match source.origin {
                Origin::Absent => continue,
                Origin::LaneNumber => values.low = array::from_fn(|lane| lane as u32),
                Origin::Scalar(mask) if kind == Kind::Mask => {
                    from_mask(mask.read(wave), &mut values.flags);
                }
                Origin::Scalar(scalar) => {
                    let bits = scalar.read(wave);
                    values.low.fill(bits as u32);
                    if kind.registers() == 2 {
                        values.high.fill((bits >> 32) as u32);
                    }
                }
                Origin::Vector(register) => {
                    let register = indexed(wave, position, register, kind)?;
                    values.low = wave.v[register];
                    if kind.registers() == 2 {
                        values.high = wave.v[register + 1];
                    }
                }
            }
            if let (0, Some(dpp)) = (position, &self.dpp) {
                active = dpp.permute(values, active);
            }
            source.modify(kind, values);
            if flush_sources && kind == Kind::F32 {
                flush_denormals(&mut values.low);
            }
        }
        let result = &mut workspace.result;
        (self.operation.apply)(&workspace.sources, result);
        match self.operation.result {
            Kind::F16 if self.clamp => clamp::<f16>(result),
            Kind::F32 if self.clamp => clamp::<f32>(result),
            Kind::F64 if self.clamp => clamp::<f64>(result),
            _ => {}
        }
        if flush_result && self.operation.result == Kind::F32 {
            flush_denormals(&mut result.low);
        }
        Ok(active)
    }

    fn write(&self, wave: &mut Wave, active: u64, result: &mut Values) -> Result<(), Cause> {
        if let Some(Destination { register, part, preserve }) = self.destination {
            let register = indexed(wave, 3, register, self.operation.result)?;
            if let Some(part) = part {
                let kept = if preserve { !((ones(part.width) as u32) << part.first) } else { 0 };
                for (new, old) in result.low.iter_mut().zip(&wave.v[register]) {
                    *new = part.extend(*new) << part.first | old & kept;
                }
            }
            wave.set_row(register, active, &result.low);
            if self.operation.result.registers() == 2 {
                wave.set_row(register + 1, active, &result.high);
            }
        }
        if let Some(flags) = self.flags {
            let mask = to_mask(&result.flags) & active;
            flags.write(wave, mask);
            if self.writes_exec {
                wave.set_pair(EXEC, mask);
            }
        }
        Ok(())
    }

    pub fn run(&self, wave: &mut Wave, workspace: &mut Workspace) -> Result<(), Cause> {
        let active = self.compute(wave, workspace)?;
        self.write(wave, active, &mut workspace.result)
    }

    /// Runs the halves of a packed instruction. Both read their sources before either writes.
    pub fn run_both(
        [low, high]: &[Self; 2],
        wave: &mut Wave,
        workspace: &mut Workspace,
    ) -> Result<(), Cause> {
        low.compute(wave, workspace)?;
        let first = workspace.result.low;
        high.run(wave, workspace)?;
        workspace.result.low = first;
        low.write(wave, wave.exec(), &mut workspace.result)
    }
}

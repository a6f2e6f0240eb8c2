//! Scalar arithmetic: the SOP1, SOP2, SOPC and SOPK formats.

use std::cmp::Ordering;

use crate::decode::{Decoded, Encoding, Step, fallible, lacking, local};
use crate::operand::{Kind, Scalar, ScalarDestination, scalar_registers};
use crate::wave::{EXEC, M0, ones, sign_extend};
use crate::{Cause, control};

/// The type at the end of an instruction's name.
#[derive(Clone, Copy)]
struct Type {
    bits: u32,
    signed: bool,
}

impl Type {
    /// Splits a name into what it does and its type.
    fn split(name: &str) -> (&str, Self) {
        let (stem, suffix) = name.rsplit_once('_').unwrap_or((name, ""));
        (stem, Self { bits: Kind::of_scalar(name).bits(), signed: suffix.starts_with('i') })
    }

    fn value(self, bits: u64) -> i128 {
        if self.signed { sign_extend(bits, self.bits).into() } else { bits.into() }
    }

    /// A result, and whether it overflowed.
    fn checked(self, value: i128) -> Outcome {
        let bits = value as u64 & ones(self.bits);
        (bits, Some(self.value(bits) != value))
    }

    /// A result, and whether it is other than zero.
    fn tested(self, bits: u64) -> Outcome {
        (bits, Some(bits & ones(self.bits) != 0))
    }

    /// The part of `bits` that counts as a shift.
    fn shift(self, bits: u64) -> u32 {
        bits as u32 & (self.bits - 1)
    }
}

/// A result, and the new SCC if it changes.
type Outcome = (u64, Option<bool>);

fn bitwise(stem: &str) -> Option<fn(u64, u64) -> u64> {
    Some(match stem {
        "and" => |a, b| a & b,
        "or" => |a, b| a | b,
        "xor" => |a, b| a ^ b,
        "andn1" => |a, b| !a & b,
        "andn2" => |a, b| a & !b,
        "orn1" => |a, b| !a | b,
        "orn2" => |a, b| a | !b,
        "nand" => |a, b| !(a & b),
        "nor" => |a, b| !(a | b),
        "xnor" => |a, b| !(a ^ b),
        _ => return None,
    })
}

fn shift_and_add(t: Type, a: u64, b: u64, shift: u32) -> Outcome {
    t.checked(((a << shift) + b).into())
}

fn extract(t: Type, a: u64, b: u64) -> Outcome {
    let width = (b as u32 >> 16 & 0x7f).min(t.bits);
    let bits = (t.value(a) >> t.shift(b)) as u64 & ones(width);
    t.tested(if t.signed { sign_extend(bits, width) as u64 } else { bits })
}

pub(crate) fn two_sources(encoding: &Encoding) -> Decoded<Step> {
    let (stem, t) = Type::split(encoding.name);
    let kind = Kind::of_scalar(encoding.name);
    let counts = matches!(stem, "lshl" | "lshr" | "ashr" | "bfe" | "bfm");
    let a = encoding.scalar(encoding.bits(0, 8), if stem == "bfm" { Kind::B32 } else { kind })?;
    let b = encoding.scalar(encoding.bits(8, 8), if counts { Kind::B32 } else { kind })?;
    let destination = ScalarDestination::new(encoding.bits(16, 7), kind)?;
    if let Some(combine) = bitwise(stem) {
        return local(move |wave| {
            let bits = combine(a.read(wave), b.read(wave)) & ones(t.bits);
            destination.write(wave, bits);
            wave.scc = bits != 0;
        });
    }
    let operate: fn(Type, u64, u64, bool) -> Outcome = match stem {
        "add" => |t, a, b, _| t.checked(t.value(a) + t.value(b)),
        "sub" => |t, a, b, _| t.checked(t.value(a) - t.value(b)),
        "addc" => |t, a, b, scc| t.checked(t.value(a) + t.value(b) + i128::from(scc)),
        "subb" => |t, a, b, scc| t.checked(t.value(a) - t.value(b) - i128::from(scc)),
        "min" => |t, a, b, _| (t.value(a).min(t.value(b)) as u64, Some(t.value(a) < t.value(b))),
        "max" => |t, a, b, _| (t.value(a).max(t.value(b)) as u64, Some(t.value(a) > t.value(b))),
        "cselect" => |_, a, b, scc| (if scc { a } else { b }, None),
        "lshl" => |t, a, b, _| t.tested(a << t.shift(b)),
        "lshr" | "ashr" => |t, a, b, _| t.tested((t.value(a) >> t.shift(b)) as u64),
        "bfm" => |t, a, b, _| (ones(t.shift(a)) << t.shift(b), None),
        "bfe" => |t, a, b, _| extract(t, a, b),
        "mul" => |_, a, b, _| (a.wrapping_mul(b), None),
        "mul_hi" => |t, a, b, _| (((t.value(a) * t.value(b)) >> 32) as u64, None),
        "absdiff" => |t, a, b, _| t.tested((a.wrapping_sub(b) as i32).unsigned_abs().into()),
        "lshl1_add" => |t, a, b, _| shift_and_add(t, a, b, 1),
        "lshl2_add" => |t, a, b, _| shift_and_add(t, a, b, 2),
        "lshl3_add" => |t, a, b, _| shift_and_add(t, a, b, 3),
        "lshl4_add" => |t, a, b, _| shift_and_add(t, a, b, 4),
        "pack_ll_b32" => |_, a, b, _| (a & 0xffff | b << 16, None),
        "pack_lh_b32" => |_, a, b, _| (a & 0xffff | b & !0xffff, None),
        "pack_hh_b32" => |_, a, b, _| (a >> 16 | b & !0xffff, None),
        _ => return lacking(),
    };
    local(move |wave| {
        let (bits, scc) = operate(t, a.read(wave), b.read(wave), wave.scc);
        destination.write(wave, bits);
        wave.scc = scc.unwrap_or(wave.scc);
    })
}

/// The position of the lowest set bit, or -1.
fn first_one(bits: u64) -> Outcome {
    (if bits == 0 { u64::MAX } else { bits.trailing_zeros().into() }, None)
}

/// How many bits from the top are zero, or equal to the sign if the type has one; or -1 for all.
fn leading(t: Type, bits: u64) -> Outcome {
    let bits = if t.value(bits) < 0 { !bits & ones(t.bits) } else { bits };
    (if bits == 0 { u64::MAX } else { (bits.leading_zeros() + t.bits - 64).into() }, None)
}

pub(crate) fn one_source(encoding: &Encoding) -> Decoded<Step> {
    let name = encoding.name;
    let (stem, t) = Type::split(name);
    let kind = Kind::of_scalar(name);
    let source_kind = if stem.starts_with("bitset") { Kind::B32 } else { kind };
    let source = encoding.scalar(encoding.bits(0, 8), source_kind)?;
    let result_kind = if stem.ends_with("_i32") { Kind::B32 } else { kind };
    let destination = ScalarDestination::new(encoding.bits(16, 7), result_kind)?;
    if let Some((logic, keep @ ("saveexec" | "wrexec"))) = stem.split_once('_') {
        let (Some(combine), saves) = (bitwise(logic), keep == "saveexec") else { return lacking() };
        return local(move |wave| {
            let (old, new) = (wave.exec(), combine(source.read(wave), wave.exec()));
            destination.write(wave, if saves { old } else { new });
            wave.set_pair(EXEC, new);
            wave.scc = new != 0;
        });
    }
    // The third argument is the destination's old value.
    let operate: fn(Type, u64, u64, bool) -> Outcome = match stem {
        "getpc" => return local(move |wave| destination.write(wave, wave.pc)),
        "setpc" => return local(move |wave| wave.pc = source.read(wave)),
        "swappc" => {
            return local(move |wave| {
                let target = source.read(wave);
                destination.write(wave, wave.pc);
                wave.pc = target;
            });
        }
        "set_gpr_idx" => return local(move |wave| control::index_by(wave, source.read(wave))),
        "movrels" | "movreld" => return relative_move(encoding, stem == "movrels", kind),
        "mov" => |_, a, _, _| (a, None),
        "cmov" => |_, a, old, scc| (if scc { a } else { old }, None),
        "not" => |t, a, _, _| t.tested(!a),
        "abs" => |t, a, _, _| t.tested(t.value(a).unsigned_abs() as u64),
        "brev" => |t, a, _, _| (a.reverse_bits() >> (64 - t.bits), None),
        "bcnt0_i32" => |t, a, _, _| t.tested((t.bits - a.count_ones()).into()),
        "bcnt1_i32" => |t, a, _, _| t.tested(a.count_ones().into()),
        "ff0_i32" => |t, a, _, _| first_one(!a & ones(t.bits)),
        "ff1_i32" => |_, a, _, _| first_one(a),
        "flbit" | "flbit_i32" => |t, a, _, _| leading(t, a),
        "sext_i32" if name.ends_with("i8") => |_, a, _, _| (a as i8 as u64, None),
        "sext_i32" => |_, a, _, _| (a as i16 as u64, None),
        "bitset0" => |t, a, old, _| (old & !(1 << t.shift(a)), None),
        "bitset1" => |t, a, old, _| (old | 1 << t.shift(a), None),
        _ => return lacking(),
    };
    local(move |wave| {
        let (bits, scc) = operate(t, source.read(wave), destination.read(wave), wave.scc);
        destination.write(wave, bits);
        wave.scc = scc.unwrap_or(wave.scc);
    })
}

/// A move whose source, or else destination, is displaced by M0.
fn relative_move(encoding: &Encoding, from: bool, kind: Kind) -> Decoded<Step> {
    let (source_code, destination_code) = (encoding.bits(0, 8), encoding.bits(16, 7));
    let source = encoding.scalar(source_code, kind)?;
    let destination = ScalarDestination::new(destination_code, kind)?;
    fallible(move |wave, _| {
        let code = wave.s[M0].saturating_add(if from { source_code } else { destination_code });
        let displaced = ScalarDestination::new(code, kind).map_err(Cause::Unsupported)?;
        if from {
            destination.write(wave, displaced.read(wave));
        } else {
            displaced.write(wave, source.read(wave));
        }
        Ok(())
    })
}

fn compare(relation: &str, t: Type, a: Scalar, b: Scalar) -> Decoded<Step> {
    let holds = match relation {
        "eq" => Ordering::is_eq,
        "lg" => Ordering::is_ne,
        "gt" => Ordering::is_gt,
        "ge" => Ordering::is_ge,
        "lt" => Ordering::is_lt,
        "le" => Ordering::is_le,
        _ => return lacking(),
    };
    local(move |wave| wave.scc = holds(t.value(a.read(wave)).cmp(&t.value(b.read(wave)))))
}

pub(crate) fn comparison(encoding: &Encoding) -> Decoded<Step> {
    let (stem, t) = Type::split(encoding.name);
    let kind = Kind::of_scalar(encoding.name);
    let (a, second) = (encoding.scalar(encoding.bits(0, 8), kind)?, encoding.bits(8, 8));
    match stem {
        "set_gpr_idx" => local(move |wave| {
            control::index_by(wave, a.read(wave));
            control::index_operands(wave, second);
            wave.indexing = true;
        }),
        "bitcmp0" | "bitcmp1" => {
            let (b, wanted) = (encoding.scalar(second, Kind::B32)?, u64::from(stem == "bitcmp1"));
            local(move |wave| wave.scc = a.read(wave) >> t.shift(b.read(wave)) & 1 == wanted)
        }
        _ => compare(stem.trim_start_matches("cmp_"), t, a, encoding.scalar(second, kind)?),
    }
}

pub(crate) fn with_constant(encoding: &Encoding) -> Decoded<Step> {
    let (stem, t) = Type::split(encoding.name);
    let register = scalar_registers(encoding.bits(16, 7), t.bits as usize / 32)?;
    let constant = if t.signed { encoding.bits(0, 16) as i16 as u32 } else { encoding.bits(0, 16) };
    match stem {
        "movk" => local(move |wave| wave.s[register] = constant),
        "cmovk" => local(move |wave| {
            if wave.scc {
                wave.s[register] = constant;
            }
        }),
        "addk" => local(move |wave| {
            let (sum, overflowed) = (wave.s[register] as i32).overflowing_add(constant as i32);
            (wave.s[register], wave.scc) = (sum as u32, overflowed);
        }),
        "mulk" => local(move |wave| wave.s[register] = wave.s[register].wrapping_mul(constant)),
        "call" => {
            let displacement = control::displacement(encoding);
            local(move |wave| {
                wave.set_pair(register, wave.pc);
                wave.pc = wave.pc.wrapping_add_signed(displacement);
            })
        }
        "getreg" => control::get_register(encoding, register),
        "setreg" => control::set_register(encoding, Scalar::Register(register)),
        "setreg_imm32" => {
            control::set_register(encoding, Scalar::Constant(encoding.words[1].into()))
        }
        _ => {
            let (a, b) = (Scalar::Register(register), Scalar::Constant(constant.into()));
            compare(stem.trim_start_matches("cmpk_"), t, a, b)
        }
    }
}

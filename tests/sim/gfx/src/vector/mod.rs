//! Vector arithmetic: finds an instruction's operands and modifiers in each of its encodings.
//!
//! `integer` and `float` say what a name computes, and `execute` runs the result.

mod execute;
mod float;
mod integer;
mod lanes;
mod operation;
mod packed;

pub(crate) use execute::Workspace;
use execute::{Destination, Instruction, Origin, Part, Source};
use lanes::Dpp;
use operation::Operation;

use crate::decode::{Decoded, Encoding, Format, Step, fallible, lacking, refuse};
use crate::operand::{Kind, ScalarDestination};
use crate::wave::VCC;

// Values of a 9-bit source field.
const SDWA: u32 = 249;
const DPP: u32 = 250;
const LITERAL: u32 = 255;
const V0: u32 = 256;

pub(crate) fn decode(encoding: &Encoding) -> Decoded<Step> {
    if let Some(step) = lanes::special_move(encoding)? {
        return Ok(step);
    }
    let instruction = match encoding.format {
        _ if encoding.name.starts_with("pk_") => return packed::halves(encoding),
        Format::Vop3p => packed::mixed(encoding)?,
        Format::Vop3 => long(encoding)?,
        _ => short(encoding)?,
    };
    instruction.check()?;
    fallible(move |wave, surroundings| instruction.run(wave, surroundings.workspace))
}

fn operation(name: &str, clamp: bool) -> Decoded<Operation> {
    let found = match name.split_once('_') {
        Some(("cmp" | "cmpx", class)) if class.starts_with("class") => float::operation(class),
        Some(("cmp" | "cmpx", rest)) => {
            rest.split_once('_').and_then(|(relation, of)| integer::comparison(relation, of))
        }
        _ => float::operation(name).or_else(|| integer::operation(name, clamp)),
    };
    found.map_or_else(lacking, Ok)
}

/// The first word of a name.
fn stem(name: &str) -> &str {
    name.split('_').next().unwrap_or(name)
}

/// Whether the destination is also the third source.
fn accumulates(name: &str) -> bool {
    matches!(stem(name), "mac" | "fmac" | "dot2c" | "dot4c" | "dot8c")
}

/// The source that a 9-bit field names.
fn source(encoding: &Encoding, code: u32, kind: Kind) -> Decoded<Source> {
    Ok(Source::plain(match code.checked_sub(V0) {
        _ if kind == Kind::Absent => Origin::Absent,
        Some(_) if kind == Kind::Mask => return Err("a lane mask must be scalar".into()),
        Some(number) => Origin::Vector(encoding.vector(number, kind.registers())?),
        None => Origin::Scalar(encoding.scalar(code, kind)?),
    }))
}

/// The operand fields of an instruction, wherever its encoding keeps them.
struct Fields {
    sources: [u32; 3],
    result: u32,
    flags: u32,
    clamp: bool,
}

impl Instruction {
    /// The instruction `name` without modifiers.
    fn new(encoding: &Encoding, name: &str, fields: Fields) -> Decoded<Self> {
        let Fields { sources: mut codes, result, flags, clamp } = fields;
        let operation = operation(name, clamp)?;
        if accumulates(name) {
            codes[2] = V0 + result;
        }
        let mut sources = [Source::ABSENT; 4];
        for (position, code) in codes.into_iter().chain([VCC as u32]).enumerate() {
            sources[position] = source(encoding, code, operation.sources[position])?;
        }
        if stem(name) == "mbcnt" {
            sources[3].origin = Origin::LaneNumber;
        }
        let destination = match operation.result {
            Kind::Mask => None,
            kind => {
                let register = encoding.vector(result, kind.registers())?;
                // These keep the upper half, and older 16-bit instructions zero it. See
                // `zeroesHigh16BitsOfDest` in LLVM's AMDGPU back end.
                let preserve = kind == Kind::F16 && matches!(stem(name), "mac" | "madak" | "madmk");
                Some(Destination { register, part: preserve.then(|| Part::half(false)), preserve })
            }
        };
        let flags = operation.sets_flag.then(|| ScalarDestination::new(flags, Kind::Mask));
        let (flags, writes_exec) = (flags.transpose()?, stem(name) == "cmpx");
        Ok(Self { operation, sources, dpp: None, destination, flags, writes_exec, clamp })
    }

    /// Makes the instruction write only `part` of its destination.
    fn write_part(&mut self, part: Option<Part>, preserve: bool) {
        if let Some(destination) = &mut self.destination {
            (destination.part, destination.preserve) = (part, preserve);
        }
    }

    /// Refuses modifiers that mean nothing for the operands' types.
    fn check(&self) -> Decoded<()> {
        let Operation { sources: kinds, result, saturates, bitwise, .. } = self.operation;
        for (source, kind) in self.sources.iter().zip(kinds) {
            refuse((source.abs || source.neg) && !kind.is_float(), "abs or neg on an integer")?;
            refuse(source.part.is_some() && kind.registers() == 2, "part of a 64-bit operand")?;
        }
        refuse(self.clamp && !saturates && (bitwise || !result.is_float()), "clamp")
    }
}

/// The part that an SDWA selector names, unless it is the whole word.
fn selected(selector: u32, signed: bool) -> Decoded<Option<Part>> {
    match selector {
        0..4 => Ok(Some(Part { first: 8 * selector, width: 8, signed })),
        4..6 => Ok(Some(Part { signed, ..Part::half(selector == 5) })),
        6 => Ok(None),
        _ => Err("there is no SDWA selector 7".into()),
    }
}

/// Decodes VOP1, VOP2 and VOPC, with their SDWA and DPP forms.
fn short(encoding: &Encoding) -> Decoded<Instruction> {
    let (first, second) = (encoding.bits(0, 9), V0 + encoding.bits(9, 8));
    let sources = match stem(encoding.name) {
        "madmk" => [first, LITERAL, second],
        "madak" => [first, second, LITERAL],
        _ => [first, second, VCC as u32],
    };
    let mut fields =
        Fields { sources, result: encoding.bits(17, 8), flags: VCC as u32, clamp: false };
    match first {
        SDWA => sub_word(encoding, fields),
        DPP => {
            fields.sources[0] = V0 + encoding.bits(32, 8);
            let mut instruction = Instruction::new(encoding, encoding.name, fields)?;
            instruction.dpp = Some(Dpp::decode(encoding)?);
            for (source, bit) in instruction.sources.iter_mut().zip([52, 54]) {
                (source.neg, source.abs) = (encoding.bit(bit), encoding.bit(bit + 1));
            }
            Ok(instruction)
        }
        _ => Instruction::new(encoding, encoding.name, fields),
    }
}

fn sub_word(encoding: &Encoding, mut fields: Fields) -> Decoded<Instruction> {
    let code = |number, is_scalar| if encoding.bit(is_scalar) { number } else { V0 + number };
    fields.sources[0] = code(encoding.bits(32, 8), 55);
    fields.sources[1] = code(encoding.bits(9, 8), 63);
    let compares = encoding.format == Format::Vopc;
    if !compares {
        fields.clamp = encoding.bit(45);
        refuse(encoding.bits(46, 2) != 0, "an output multiplier")?;
    } else if encoding.bit(47) {
        fields.flags = encoding.bits(40, 7);
    }
    let mut instruction = Instruction::new(encoding, encoding.name, fields)?;
    for (source, first) in instruction.sources.iter_mut().zip([48, 56]) {
        source.part = selected(encoding.bits(first, 3), encoding.bit(first + 3))?;
        (source.neg, source.abs) = (encoding.bit(first + 4), encoding.bit(first + 5));
    }
    if !compares {
        let unused = encoding.bits(43, 2);
        refuse(unused == 3, "dst_unused:3")?;
        instruction.write_part(selected(encoding.bits(40, 3), unused == 1)?, unused == 2);
    }
    Ok(instruction)
}

/// The fields that VOP3 and VOP3P share.
fn long_fields(encoding: &Encoding) -> Fields {
    let result = encoding.bits(0, 8);
    Fields {
        sources: [32, 41, 50].map(|first| encoding.bits(first, 9)),
        result,
        flags: if encoding.name.starts_with("cmp") { result } else { encoding.bits(8, 7) },
        clamp: encoding.bit(15),
    }
}

/// Decodes VOP3.
fn long(encoding: &Encoding) -> Decoded<Instruction> {
    // Compilers use the multiplier only outside IEEE mode, which compute kernels never leave.
    refuse(encoding.bits(59, 2) != 0, "an output multiplier")?;
    let mut instruction = Instruction::new(encoding, encoding.name, long_fields(encoding))?;
    let Operation { sources: kinds, result, sets_flag, .. } = instruction.operation;
    // A carry's register takes the place of `abs` and `op_sel`.
    let has_carry = sets_flag && result != Kind::Mask;
    let [abs, op_sel] =
        if has_carry { [0, 0] } else { [encoding.bits(8, 3), encoding.bits(11, 4)] };
    let selects_halves = encoding.bits(16, 10) >= 448 && !encoding.name.contains("legacy");
    for (position, source) in instruction.sources[..3].iter_mut().enumerate() {
        source.abs = abs >> position & 1 == 1;
        source.neg = encoding.bit(61 + position as u32);
        if op_sel >> position & 1 == 1 {
            refuse(!selects_halves || kinds[position].bits() != 16, "op_sel")?;
            source.part = Some(Part::half(true));
        }
    }
    if selects_halves && result.bits() == 16 {
        instruction.write_part(Some(Part::half(op_sel & 8 != 0)), true);
    } else {
        refuse(op_sel & 8 != 0, "op_sel")?;
    }
    Ok(instruction)
}

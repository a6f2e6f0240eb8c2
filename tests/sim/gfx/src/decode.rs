//! Fetches an instruction, tells its format and name, and keeps the closure that runs it.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use crate::memory::Bus;
use crate::opcodes::{self, Names};
use crate::wave::{Surroundings, Wave, field, join, ones};
use crate::{Access, Apertures, Cause, access, control, scalar, vector};

/// Runs one instruction. The wave's `pc` is already past it.
pub(crate) type Step = Box<dyn Fn(&mut Wave, &mut Surroundings) -> Result<(), Cause> + Send>;

/// A part of an instruction, or why it is not understood.
pub(crate) type Decoded<T> = Result<T, String>;

pub(crate) fn fallible(
    run: impl Fn(&mut Wave, &mut Surroundings) -> Result<(), Cause> + Send + 'static,
) -> Decoded<Step> {
    Ok(Box::new(run))
}

/// The step of an instruction that touches only its wave, and cannot fail.
pub(crate) fn local(run: impl Fn(&mut Wave) + Send + 'static) -> Decoded<Step> {
    fallible(move |wave, _| {
        run(wave);
        Ok(())
    })
}

pub(crate) fn lacking<T>() -> Decoded<T> {
    Err("the interpreter lacks it".into())
}

/// Refuses an instruction that has `what`.
pub(crate) fn refuse(present: bool, what: &str) -> Decoded<()> {
    if present { Err(format!("cannot run it with {what}")) } else { Ok(()) }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Format {
    Sop1,
    Sop2,
    Sopc,
    Sopk,
    Sopp,
    Smem,
    Vop1,
    Vop2,
    Vopc,
    Vop3,
    Vop3p,
    Ds,
    Flat,
    Mubuf,
}

/// The format and name of the instruction that begins with `word`.
fn identify(word: u32) -> Option<(Format, String)> {
    let opcode = |first, width| field(word, first, width) as usize;
    let name = |names: &Names, opcode: usize| Some(names.get(opcode).copied()??.to_owned());
    let (format, name) = match word >> 23 {
        0x17d => (Format::Sop1, name(&opcodes::SOP1, opcode(8, 8))),
        0x17e => (Format::Sopc, name(&opcodes::SOPC, opcode(16, 7))),
        0x17f => (Format::Sopp, name(&opcodes::SOPP, opcode(16, 7))),
        0x160..=0x17c => (Format::Sopk, name(&opcodes::SOPK, opcode(23, 5))),
        0x100..=0x15f => (Format::Sop2, name(&opcodes::SOP2, opcode(23, 7))),
        0x180..=0x187 => (Format::Smem, name(&opcodes::SMEM, opcode(18, 8))),
        0x0fc..=0x0ff => (Format::Vop1, name(&opcodes::VOP1, opcode(9, 8))),
        0x0f8..=0x0fb => (Format::Vopc, opcodes::comparison(opcode(17, 8))),
        0x000..=0x0f7 => (Format::Vop2, name(&opcodes::VOP2, opcode(25, 6))),
        0x1a7 => (Format::Vop3p, name(&opcodes::VOP3P, opcode(16, 7))),
        0x1a0..=0x1a6 => match opcode(16, 10) {
            opcode @ 0..256 => (Format::Vop3, opcodes::comparison(opcode)),
            opcode @ 256..320 => (Format::Vop3, name(&opcodes::VOP2, opcode - 256)),
            opcode @ 320..448 => (Format::Vop3, name(&opcodes::VOP1, opcode - 320)),
            opcode => (Format::Vop3, name(&opcodes::VOP3, opcode)),
        },
        0x1b0..=0x1b7 => (Format::Ds, name(&opcodes::DS, opcode(17, 8))),
        0x1b8..=0x1bf => (Format::Flat, name(&opcodes::MEMORY, opcode(18, 7))),
        0x1c0..=0x1c7 => {
            let lists = [&opcodes::MEMORY, &opcodes::CACHE];
            (Format::Mubuf, lists.into_iter().find_map(|names| name(names, opcode(18, 7))))
        }
        _ => return None,
    };
    Some((format, name?))
}

/// The assembler's name for the instruction that begins with `word`, without a suffix such as
/// `_e32`. The interpreter knows more names than it can run.
pub fn mnemonic(word: u32) -> Option<String> {
    use Format::*;
    let (format, name) = identify(word)?;
    let prefix = match format {
        Sop1 | Sop2 | Sopc | Sopk | Sopp | Smem => "s",
        Vop1 | Vop2 | Vopc | Vop3 | Vop3p => "v",
        Ds => "ds",
        Flat => ["flat", "scratch", "global"].get(field(word, 14, 2) as usize)?,
        Mubuf => "buffer",
    };
    Some(format!("{prefix}_{name}"))
}

/// Whether a literal, an SDWA or DPP word, or the rest of a long format follows `word`.
fn has_second_word(format: Format, name: &str, word: u32) -> bool {
    let literal = |first| field(word, first, 8) == 255;
    match format {
        Format::Sop1 => literal(0),
        Format::Sop2 | Format::Sopc => literal(0) || literal(8),
        Format::Sopk => name == "setreg_imm32_b32",
        Format::Sopp => false,
        Format::Vop1 | Format::Vop2 | Format::Vopc => {
            let constant = name.starts_with("madmk") || name.starts_with("madak");
            constant || matches!(field(word, 0, 9), 249 | 250 | 255)
        }
        _ => true,
    }
}

/// What the meaning of an operand depends on.
#[derive(Clone, Copy)]
pub(crate) struct Target {
    pub vector_registers: usize,
    pub first_accumulator: usize,
    pub apertures: Apertures,
}

/// An instruction that is being decoded.
pub(crate) struct Encoding<'a> {
    pub format: Format,
    /// The mnemonic without its prefix.
    pub name: &'a str,
    pub words: [u32; 2],
    pub target: Target,
}

impl Encoding<'_> {
    /// A field, by its position in the two words together.
    pub fn bits(&self, first: u32, width: u32) -> u32 {
        (join(self.words[0], self.words[1]) >> first & ones(width)) as u32
    }

    pub fn bit(&self, position: u32) -> bool {
        self.bits(position, 1) == 1
    }

    fn step(&self) -> Decoded<Step> {
        match self.format {
            Format::Sop1 => scalar::one_source(self),
            Format::Sop2 => scalar::two_sources(self),
            Format::Sopc => scalar::comparison(self),
            Format::Sopk => scalar::with_constant(self),
            Format::Sopp => control::program(self),
            Format::Vop1 | Format::Vop2 | Format::Vopc | Format::Vop3 | Format::Vop3p => {
                vector::decode(self)
            }
            Format::Smem => access::scalar(self),
            Format::Ds => access::lds(self),
            Format::Flat => access::flat(self),
            Format::Mubuf => access::buffer(self),
        }
    }
}

struct Instruction {
    len: u64,
    step: Step,
}

impl Instruction {
    #[cold]
    fn fetch(pc: u64, target: Target, bus: &mut Bus) -> Result<Self, Cause> {
        if !pc.is_multiple_of(4) {
            return Err(Cause::BadAddress { address: pc, access: Access::Execute });
        }
        let mut words = [bus.word(pc, Access::Execute)?, 0];
        let Some((format, name)) = identify(words[0]) else {
            let reason = "the interpreter has no such opcode".into();
            return Err(Cause::UnknownInstruction { words, reason });
        };
        let mut len = 4;
        if has_second_word(format, &name, words[0]) {
            words[1] = bus.word(pc.wrapping_add(4), Access::Execute)?;
            len = 8;
        }
        let step = Encoding { format, name: &name, words, target }.step().map_err(|why| {
            let reason = format!("{}: {why}", mnemonic(words[0]).unwrap_or_else(|| name.clone()));
            Cause::UnknownInstruction { words, reason }
        })?;
        Ok(Self { len, step })
    }
}

/// The instructions that a dispatch has reached, by address.
pub(crate) struct Code {
    target: Target,
    instructions: FxHashMap<u64, Instruction>,
}

impl Code {
    pub fn new(target: Target) -> Self {
        Self { target, instructions: FxHashMap::default() }
    }

    /// Runs the wave's next instruction.
    pub fn step(&mut self, wave: &mut Wave, surroundings: &mut Surroundings) -> Result<(), Cause> {
        let instruction = match self.instructions.entry(wave.pc) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                new.insert(Instruction::fetch(wave.pc, self.target, surroundings.bus)?)
            }
        };
        wave.pc = wave.pc.wrapping_add(instruction.len);
        (instruction.step)(wave, surroundings)
    }
}

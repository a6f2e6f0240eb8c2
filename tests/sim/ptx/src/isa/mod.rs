//! The instruction set. Each family is a file whose `decode` turns an instruction into its action.

mod access;
mod atomic;
pub mod barrier;
mod bits;
pub mod call;
pub mod collective;
mod compare;
mod control;
mod convert;
mod decoder;
mod float;
mod integer;
mod matrix;
mod movement;
pub mod objects;
mod operand;
pub mod special;
pub mod system;
pub mod transfer;
mod video;
pub mod warp;

use self::decoder::Decoder;
use crate::code::{Action, Instruction};
use crate::error::Raised;
use crate::link::body::Body;
use crate::thread::Machine;
use crate::{Error, syntax};

/// An action; or nothing, from a family that does not have the instruction; or what is wrong.
type Decoded = Result<Option<Action>, String>;

/// The first family that has an instruction decodes it.
const FAMILIES: &[fn(&mut Decoder) -> Decoded] = &[
    movement::decode,
    access::decode,
    float::decode,
    integer::decode,
    bits::decode,
    compare::decode,
    convert::decode,
    control::decode,
    call::decode,
    objects::decode,
    atomic::decode,
    warp::decode,
    barrier::decode,
    video::decode,
    matrix::decode,
    transfer::decode,
];

pub fn decode<'a>(
    body: &mut Body<'a, '_>,
    source: &'a syntax::Instruction<'a>,
) -> Result<Instruction, Error> {
    let mut decoder = Decoder::new(body, source);
    let mut decoded = || {
        let action = FAMILIES.iter().find_map(|family| family(&mut decoder).transpose());
        let action = action.ok_or("unknown instruction")??;
        decoder.finish()?;
        Ok(Instruction { guard: decoder.guard()?, action, line: source.line })
    };
    decoded().map_err(|cause: String| {
        let name = [&[source.opcode], &source.modifiers[..]].concat().join(".");
        Error::at(source.line, format!("{name}: {cause}"))
    })
}

/// An action that may fault.
fn fallible(
    action: impl Fn(&mut Machine) -> Result<(), Raised> + Send + Sync + 'static,
) -> Decoded {
    Ok(Some(Box::new(action)))
}

/// An action that cannot fault.
fn action(action: impl Fn(&mut Machine) + Send + Sync + 'static) -> Decoded {
    fallible(move |machine| {
        action(machine);
        Ok(())
    })
}

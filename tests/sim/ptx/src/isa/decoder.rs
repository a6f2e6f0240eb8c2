//! Hands out an instruction's modifiers, and checks that its family used them all.

use super::{Decoded, action};
use crate::ieee::Round;
use crate::link::body::Body;
use crate::memory::Region;
use crate::syntax::{Instruction, Operand};
use crate::types::Type;

pub struct Decoder<'d, 'a, 'l> {
    pub body: &'d mut Body<'a, 'l>,
    pub opcode: &'a str,
    pub guard: Option<&'a Operand<'a>>,
    /// The modifiers that are not yet used.
    modifiers: Vec<&'a str>,
    /// The operands that are not yet used.
    pub operands: &'a [Operand<'a>],
}

impl<'d, 'a, 'l> Decoder<'d, 'a, 'l> {
    pub fn new(body: &'d mut Body<'a, 'l>, source: &'a Instruction<'a>) -> Self {
        let Instruction { opcode, guard, modifiers, operands, .. } = source;
        Self { body, opcode, guard: guard.as_ref(), modifiers: modifiers.clone(), operands }
    }

    pub fn finish(&self) -> Result<(), String> {
        match (self.modifiers.first(), self.operands) {
            (Some(modifier), _) => Err(format!("unknown modifier .{modifier}")),
            (None, []) => Ok(()),
            (None, _) => Err("too many operands".into()),
        }
    }

    /// Uses the first modifier to which `meaning` gives one.
    fn take<T>(&mut self, meaning: impl Fn(&str) -> Option<T>) -> Option<T> {
        let mut modifiers = self.modifiers.iter().enumerate();
        let (index, value) = modifiers.find_map(|(index, name)| Some((index, meaning(name)?)))?;
        self.modifiers.remove(index);
        Some(value)
    }

    /// Whether the modifier is there. It stays unused.
    pub fn has(&self, name: &str) -> bool {
        self.modifiers.contains(&name)
    }

    pub fn flag(&mut self, name: &str) -> bool {
        self.any_of(&[name]).is_some()
    }

    pub fn any_of<'n>(&mut self, names: &[&'n str]) -> Option<&'n str> {
        self.take(|modifier| names.iter().copied().find(|name| *name == modifier))
    }

    pub fn one_of<'n>(&mut self, names: &[&'n str]) -> Result<&'n str, String> {
        self.any_of(names).ok_or_else(|| format!("it needs .{}", names.join(" or .")))
    }

    pub fn option<T: Copy>(&mut self, choices: &[(&str, T)]) -> Option<T> {
        self.take(|modifier| choices.iter().find(|(name, _)| *name == modifier).map(|pair| pair.1))
    }

    pub fn choice<T: Copy>(&mut self, choices: &[(&str, T)]) -> Result<T, String> {
        self.option(choices).ok_or_else(|| {
            let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
            format!("it needs .{}", names.join(" or ."))
        })
    }

    /// Uses the next type, which must be in one of the `allowed` lists.
    pub fn ty(&mut self, allowed: &[&[Type]]) -> Result<Type, String> {
        let ty = self.take(Type::named);
        let ty = ty.filter(|ty| allowed.iter().any(|types| types.contains(ty)));
        ty.ok_or_else(|| "a type is missing or not supported".into())
    }

    pub fn has_float_type(&self) -> bool {
        self.modifiers.iter().any(|name| Type::named(name).and_then(Type::format).is_some())
    }

    pub fn rounding(&mut self) -> Option<Round> {
        use Round::*;
        self.option(&[("rn", Nearest), ("rz", Zero), ("rm", Down), ("rp", Up)])
    }

    pub fn region(&mut self) -> Region {
        use Region::*;
        let spaces = [
            ("global", Global),
            ("const", Const),
            ("local", Local),
            ("shared", Shared),
            ("shared::cta", Shared),
            ("param", Param),
            ("param::entry", Param),
            ("param::func", Param),
        ];
        self.option(&spaces).unwrap_or(Generic)
    }

    /// Uses any ordering and scope. One thread runs at a time, which satisfies all of them.
    pub fn ordering(&mut self, orders: &[&str]) {
        self.any_of(orders);
        self.any_of(&["cta", "gpu", "sys"]);
    }

    /// An instruction that sets its first operand to a function of the rest.
    ///
    /// Each input reaches `compute` [extended](Type::extend) from its type.
    pub fn pure<const N: usize>(
        &mut self,
        output: Type,
        inputs: [Type; N],
        compute: impl Fn([u64; N]) -> u64 + Send + Sync + 'static,
    ) -> Decoded {
        let destination = self.destination(output)?;
        let sources = self.sources(inputs)?;
        action(move |machine| {
            let values = std::array::from_fn(|i| inputs[i].extend(machine.get(&sources[i])));
            machine.set(destination, compute(values));
        })
    }
}

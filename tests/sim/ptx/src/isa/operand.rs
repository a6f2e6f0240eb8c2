//! Resolves an instruction's operands, and checks their widths.

use super::decoder::Decoder;
use super::special::Special;
use crate::Target;
use crate::code::{Base, FUNCTION_STRIDE, Register, Source};
use crate::link::Symbol;
use crate::link::body::Binding;
use crate::memory::{KERNEL_PARAMETERS, Region};
use crate::syntax::{Operand, StateSpace};
use crate::thread::{Machine, WARP_SIZE};
use crate::types::{PRED, Type, U64};

/// How a register's width must compare with a type's.
#[derive(Clone, Copy, PartialEq)]
pub enum Fit {
    Exact,
    /// For `ld`, `st` and `cvt` (the ISA, "Operand Size Exceeding Instruction-Type Size").
    OrWider,
}

/// A memory operand.
pub struct Address {
    base: Source,
    /// The bits that the base register has.
    mask: u64,
    offset: u64,
}

impl Address {
    #[inline]
    pub fn get(&self, machine: &Machine) -> u64 {
        machine.get(&self.base).wrapping_add(self.offset) & self.mask
    }
}

impl<'a> Decoder<'_, 'a, '_> {
    pub fn operand(&mut self) -> Result<&'a Operand<'a>, String> {
        self.operands.split_off_first().ok_or_else(|| "too few operands".into())
    }

    /// The elements of the next operand, which is a vector of `count` or, for one, a scalar.
    pub fn elements(&mut self, count: usize) -> Result<&'a [Operand<'a>], String> {
        let elements = match self.operand()? {
            Operand::Vector(elements) => elements,
            scalar => std::slice::from_ref(scalar),
        };
        (elements.len() == count).then_some(elements).ok_or(format!("expected {count} elements"))
    }

    pub fn guard(&mut self) -> Result<Option<(Register, bool)>, String> {
        match self.guard.map(|guard| self.read(guard, PRED, Fit::Exact)).transpose()? {
            None => Ok(None),
            Some(Source::Register(register)) => Ok(Some((register, true))),
            Some(Source::Not(register)) => Ok(Some((register, false))),
            Some(_) => Err("its guard is not a predicate".into()),
        }
    }

    pub fn destination(&mut self, ty: Type) -> Result<Register, String> {
        let operand = &self.elements(1)?[0];
        self.written(operand, ty, Fit::Exact)
    }

    /// `d` or `d|p`.
    pub fn destination_pair(&mut self, ty: Type) -> Result<(Register, Register), String> {
        let Some(Operand::Pair(first, second)) = self.operands.first() else {
            return Ok((self.destination(ty)?, Register::SINK));
        };
        self.operand()?;
        let first = self.written(&Operand::Name(first, 0), ty, Fit::Exact)?;
        Ok((first, self.written(&Operand::Name(second, 0), PRED, Fit::Exact)?))
    }

    pub fn source(&mut self, ty: Type) -> Result<Source, String> {
        let operand = &self.elements(1)?[0];
        self.read(operand, ty, Fit::Exact)
    }

    pub fn sources<const N: usize>(&mut self, types: [Type; N]) -> Result<[Source; N], String> {
        let mut sources = [Source::Constant(0); N];
        for (source, ty) in sources.iter_mut().zip(types) {
            *source = self.source(ty)?;
        }
        Ok(sources)
    }

    pub fn written(
        &mut self,
        operand: &Operand<'a>,
        ty: Type,
        fit: Fit,
    ) -> Result<Register, String> {
        match *operand {
            Operand::Name("_", 0) => Ok(Register::SINK),
            Operand::Name(name, 0) => self.register(name, ty, fit),
            _ => Err("a destination is not a register".into()),
        }
    }

    pub fn read(&mut self, operand: &Operand<'a>, ty: Type, fit: Fit) -> Result<Source, String> {
        match *operand {
            Operand::Literal(literal) => {
                Ok(Source::Constant(ty.encode(literal).ok_or("a number is of the wrong type")?))
            }
            Operand::Not(name) if ty == PRED => Ok(Source::Not(self.register(name, ty, fit)?)),
            Operand::Component(name, axis) => Special::component(name, axis)
                .map(Source::Special)
                .ok_or_else(|| format!("unknown register {name}.{axis}")),
            Operand::Name("WARP_SZ", 0) => Ok(Source::Constant(WARP_SIZE as u64)),
            Operand::Name(name, offset) => match self.body.look_up(name) {
                Ok(Binding::Register(..)) if offset == 0 => {
                    Ok(Source::Register(self.register(name, ty, fit)?))
                }
                Ok(binding) => match self.address_of(name, binding, offset)? {
                    (_, region) if ty.bits < if region.window() == 0 { 64 } else { 32 } => {
                        Err(format!("the address of {name} does not fit in {} bits", ty.bits))
                    }
                    (source, _) => Ok(source),
                },
                Err(cause) => {
                    Special::named(name).filter(|_| offset == 0).map(Source::Special).ok_or(cause)
                }
            },
            _ => Err("an operand is of the wrong kind".into()),
        }
    }

    fn register(&mut self, name: &'a str, ty: Type, fit: Fit) -> Result<Register, String> {
        match self.body.look_up(name)? {
            Binding::Register(register, own)
                if own.bits == ty.bits || fit == Fit::OrWider && own.bits > ty.bits =>
            {
                Ok(register)
            }
            _ => Err(format!("{name} is not a {}-bit register", ty.bits)),
        }
    }

    /// The address of a variable or function, and the space that it is an address in.
    fn address_of(
        &mut self,
        name: &str,
        binding: Binding,
        offset: i64,
    ) -> Result<(Source, Region), String> {
        let (base, start, region) = match binding {
            Binding::KernelParameter(start) => {
                let address = (KERNEL_PARAMETERS + start as u64).wrapping_add_signed(offset);
                return Ok((Source::Constant(address), Region::Param));
            }
            Binding::Frame(StateSpace::Param, start, _) => (Base::Frame, start, Region::Param),
            Binding::Frame(_, start, _) => (Base::Frame, start, Region::Local),
            Binding::Symbol(Symbol::Shared(index)) => (Base::Shared(index), 0, Region::Shared),
            Binding::Symbol(Symbol::Variable(index, space)) => {
                let region =
                    if space == StateSpace::Const { Region::Const } else { Region::Global };
                (Base::Target(Target::Variable(index)), 0, region)
            }
            Binding::Symbol(Symbol::Function(index)) => {
                self.body.take_address_of(index);
                (Base::Target(Target::Function(index as u64 * FUNCTION_STRIDE)), 0, Region::Generic)
            }
            _ => return Err(format!("{name} has no address")),
        };
        Ok((Source::Address(base, offset.wrapping_add(start as i64)), region))
    }

    /// The next operand, as an address in `region`.
    pub fn address(&mut self, region: Region) -> Result<Address, String> {
        let Operand::Address(inner) = self.operand()? else {
            return Err("expected an address in brackets".into());
        };
        let Operand::Name(name, offset) = **inner else {
            return Ok(Address { base: self.read(inner, U64, Fit::Exact)?, mask: !0, offset: 0 });
        };
        match self.body.look_up(name)? {
            Binding::Register(register, ty) if ty.bits >= 32 => {
                let base = Source::Register(register);
                Ok(Address { base, mask: ty.mask(), offset: offset as u64 })
            }
            binding => match self.address_of(name, binding, offset)? {
                (base, own) if own == region => Ok(Address { base, mask: !0, offset: 0 }),
                (base, own) if region == Region::Generic => {
                    Ok(Address { base, mask: !0, offset: own.window() })
                }
                _ => Err(format!("{name} is in another state space")),
            },
        }
    }

    /// What the next operand, a bare name, stands for.
    pub fn binding(&mut self) -> Result<Binding<'a>, String> {
        match self.operand()? {
            Operand::Name(name, 0) => self.body.look_up(name),
            _ => Err("expected a name".into()),
        }
    }
}

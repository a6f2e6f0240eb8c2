//! Evaluates the initialisers of `.global` and `.const` variables.

use std::collections::HashSet;

use super::{Symbol, Symbols, resolve};
use crate::code::FUNCTION_STRIDE;
use crate::syntax::{Declaration, Literal, Operand, StateSpace};
use crate::types::Type;
use crate::{Error, Relocation, Space, Target, Variable, Visibility};

pub fn variable(
    declaration: &Declaration,
    visibility: Visibility,
    symbols: &Symbols,
    address_taken: &mut HashSet<usize>,
) -> Result<Variable, Error> {
    let variable = Variable {
        name: declaration.name.into(),
        space: if declaration.space == StateSpace::Const { Space::Const } else { Space::Global },
        size: declaration.size(),
        align: declaration.align,
        visibility,
        managed: declaration.managed,
        initial: Vec::new(),
        relocations: Vec::new(),
    };
    let mut filler = Filler { variable, element: declaration.element, symbols, address_taken };
    if let Some(initial) = &declaration.initial {
        filler.fill(0, declaration.size(), &declaration.dimensions, initial).map_err(|cause| {
            Error::at(declaration.line, format!("{cause} in the value of {}", declaration.name))
        })?;
    }
    Ok(filler.variable)
}

struct Filler<'a> {
    variable: Variable,
    element: Type,
    symbols: &'a Symbols<'a>,
    address_taken: &'a mut HashSet<usize>,
}

impl Filler<'_> {
    /// Fills the `size` bytes at `offset`, which are an array of these dimensions.
    fn fill(
        &mut self,
        offset: u64,
        size: u64,
        dimensions: &[u64],
        value: &Operand,
    ) -> Result<(), String> {
        match (dimensions, value) {
            ([length, inner @ ..], Operand::Vector(items)) if items.len() as u64 <= *length => {
                items.iter().zip(0..).try_for_each(|(item, index)| {
                    self.fill(offset + index * (size / length), size / length, inner, item)
                })
            }
            ([], Operand::Masked(mask, value)) => {
                let byte = (0..8).find(|byte| *mask == 0xff << (8 * byte));
                let byte = byte.ok_or_else(|| format!("{mask:#x} is not the mask of a byte"))?;
                match **value {
                    Operand::Literal(Literal::Integer(bits)) => {
                        let byte = Literal::Integer((bits & mask) >> (8 * byte));
                        self.fill(offset, size, &[], &Operand::Literal(byte))
                    }
                    Operand::Name(name, addend) => {
                        self.relocate(offset, name, addend, byte..byte + 1)
                    }
                    _ => Err("a mask of something other than an address or an integer".into()),
                }
            }
            ([], Operand::Name(name, addend)) if size == 8 => {
                self.relocate(offset, name, *addend, 0..8)
            }
            ([], Operand::Literal(literal)) => {
                let bits = self.element.encode(*literal).ok_or("a number of the wrong type")?;
                self.variable.initial.resize(offset as usize, 0);
                self.variable.initial.extend(&bits.to_le_bytes()[..size as usize]);
                Ok(())
            }
            _ => Err("an element that does not fit the declaration".into()),
        }
    }

    fn relocate(
        &mut self,
        offset: u64,
        name: &str,
        addend: i64,
        bytes: std::ops::Range<usize>,
    ) -> Result<(), String> {
        let target = match resolve(self.symbols, name)? {
            Symbol::Variable(index, _) => Target::Variable(index),
            Symbol::Function(index) => {
                self.address_taken.insert(index);
                Target::Function(index as u64 * FUNCTION_STRIDE)
            }
            _ => return Err(format!("{name}, which has no fixed address,")),
        };
        self.variable.relocations.push(Relocation { offset, target, addend, bytes });
        Ok(())
    }
}

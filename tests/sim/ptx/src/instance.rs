//! A program placed in device memory.

use std::ops::Range;
use std::sync::Arc;

use crate::code::FUNCTION_STRIDE;
use crate::{Error, Program, Space, Target};

/// A program with the addresses that the driver chose for it.
#[derive(Debug)]
pub struct Instance {
    program: Arc<Program>,
    addresses: Vec<u64>,
    function_base: u64,
    /// The extent of each `.const` variable, in address order.
    constants: Vec<Range<u64>>,
}

impl Instance {
    /// Places each of the program's variables at the matching one of `addresses`.
    ///
    /// Function pointers count up from `function_base`, 16 bytes apart, and need no memory.
    pub fn new(
        program: Arc<Program>,
        addresses: Vec<u64>,
        function_base: u64,
    ) -> Result<Self, Error> {
        let variables = program.variables();
        if addresses.len() != variables.len() {
            let (given, wanted) = (addresses.len(), variables.len());
            return Err(Error(format!("{given} addresses were given for {wanted} variables")));
        }
        let mut constants = Vec::new();
        for (variable, address) in variables.iter().zip(&addresses) {
            if address % variable.align != 0 {
                let (name, align) = (&variable.name, variable.align);
                return Err(Error(format!("{name} at {address:#x} is not aligned to {align}")));
            }
            if variable.space == Space::Const {
                constants.push(*address..address.saturating_add(variable.size));
            }
        }
        constants.sort_by_key(|extent| (extent.start, extent.end));
        Ok(Self { program, addresses, function_base, constants })
    }

    /// The program.
    pub fn program(&self) -> &Arc<Program> {
        &self.program
    }

    /// The address of each variable.
    pub fn addresses(&self) -> &[u64] {
        &self.addresses
    }

    /// The whole initial value of the variable with this index, relocated.
    pub fn initial_bytes(&self, variable: usize) -> Vec<u8> {
        let variable = &self.program.variables()[variable];
        let mut value = vec![0; variable.size as usize];
        value[..variable.initial.len()].copy_from_slice(&variable.initial);
        for relocation in &variable.relocations {
            let address = self.address(relocation.target).wrapping_add_signed(relocation.addend);
            let bytes = &address.to_le_bytes()[relocation.bytes.clone()];
            value[relocation.offset as usize..][..bytes.len()].copy_from_slice(bytes);
        }
        value
    }

    /// Whether these bytes lie in one `.const` variable.
    pub(crate) fn is_constant(&self, address: u64, size: usize) -> bool {
        let after = self.constants.partition_point(|extent| extent.start <= address);
        let end = address.saturating_add(size as u64);
        self.constants[..after].last().is_some_and(|extent| end <= extent.end)
    }

    /// The index of the function, not a kernel, that `address` points at.
    pub(crate) fn function_at(&self, address: u64) -> Option<usize> {
        let offset = address.wrapping_sub(self.function_base);
        let index = (offset / FUNCTION_STRIDE) as usize;
        let function = self.program.code.functions.get(index)?;
        (offset.is_multiple_of(FUNCTION_STRIDE) && !function.is_kernel).then_some(index)
    }

    pub(crate) fn address(&self, target: Target) -> u64 {
        match target {
            Target::Variable(index) => self.addresses[index],
            Target::Function(offset) => self.function_base.wrapping_add(offset),
        }
    }
}

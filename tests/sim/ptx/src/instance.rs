//! A program placed in device memory.

use std::sync::Arc;

use crate::{Error, Program, Target};

/// A program with the addresses that the driver chose for it.
#[derive(Debug)]
pub struct Instance {
    program: Arc<Program>,
    addresses: Vec<u64>,
    function_base: u64,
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
        for (variable, address) in variables.iter().zip(&addresses) {
            if address % variable.align != 0 {
                let (name, align) = (&variable.name, variable.align);
                return Err(Error(format!("{name} at {address:#x} is not aligned to {align}")));
            }
        }
        Ok(Self { program, addresses, function_base })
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

    pub(crate) fn address(&self, target: Target) -> u64 {
        match target {
            Target::Variable(index) => self.addresses[index],
            Target::Function(offset) => self.function_base.wrapping_add(offset),
        }
    }
}

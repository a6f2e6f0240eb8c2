//! Decodes one function: its scopes, labels, registers and call frame.

use std::collections::HashMap;

use super::shared::Uses;
use super::{Linker, Symbol, Symbols, resolve};
use crate::code::{Function, Instruction, Place, Register, Slot};
use crate::memory::MAX_LOCAL_BYTES;
use crate::syntax::{Declaration, StateSpace, Statement};
use crate::types::Type;
use crate::{Error, Kernel, Parameter, isa};

/// What a name stands for inside a function.
#[derive(Clone, Copy)]
pub enum Binding<'a> {
    Register(Register, Type),
    /// A variable in the call frame, at this offset and of this size.
    Frame(StateSpace, usize, usize),
    KernelParameter(usize),
    Label(usize),
    BranchTargets(&'a [&'a str]),
    Prototype,
    Symbol(Symbol),
}

#[derive(Default)]
struct Scope<'a> {
    names: HashMap<&'a str, Binding<'a>>,
    /// Each `%r<n>`. A register of one gets a slot when it is first used, as most never are.
    ranges: Vec<(&'a str, u64, Type)>,
}

pub struct Body<'a, 'l> {
    pub linker: &'l mut Linker<'a>,
    pub uses: Uses,
    symbols: &'l Symbols<'a>,
    scopes: Vec<Scope<'a>>,
    function: Function,
    /// The end of the frame variables that are in scope.
    frame_top: usize,
    local_bytes: usize,
}

/// Appends the function with this index to the linker's code.
pub(super) fn decode<'a>(
    linker: &mut Linker<'a>,
    symbols: &Symbols<'a>,
    index: usize,
) -> Result<(Uses, Option<Kernel>), Error> {
    let source = linker.functions[index];
    let function = Function {
        name: source.name.into(),
        is_kernel: source.is_kernel,
        start: linker.code.instructions.len(),
        registers: 1,
        frame_bytes: 0,
        frame_align: 1,
        parameters: Vec::new(),
        results: Vec::new(),
    };
    let (scopes, uses) = (vec![Scope::default()], Uses::default());
    let mut body = Body { linker, uses, symbols, scopes, function, frame_top: 0, local_bytes: 0 };
    let (mut parameters, mut parameter_bytes) = (Vec::new(), 0usize);
    for parameter in &source.parameters {
        if source.is_kernel {
            let offset = parameter_bytes.next_multiple_of(parameter.align as usize);
            let size = parameter.size() as usize;
            body.bind(parameter.line, parameter.name, Binding::KernelParameter(offset))?;
            parameters.push(Parameter { offset, size });
            parameter_bytes = offset + size;
        } else {
            let slot = body.allocate(parameter)?;
            body.function.parameters.push(slot);
        }
    }
    for result in &source.results {
        let slot = body.allocate(result)?;
        body.function.results.push(slot);
    }
    body.scope(&source.body)?;

    let Body { uses, function, local_bytes, .. } = body;
    let action = Box::new(isa::call::leave);
    linker.code.instructions.push(Instruction { guard: None, action, line: source.line });
    linker.code.functions.push(function);
    let kernel = source.is_kernel.then(|| Kernel {
        name: source.name.into(),
        visibility: source.visibility,
        parameters,
        parameter_bytes,
        max_threads: source.max_threads,
        required_threads: source.required_threads,
        static_shared_bytes: 0,
        local_bytes: local_bytes as u32,
    });
    Ok((uses, kernel))
}

fn instruction_count(statement: &Statement) -> usize {
    match statement {
        Statement::Instruction(_) => 1,
        Statement::Scope(statements) => statements.iter().map(instruction_count).sum(),
        _ => 0,
    }
}

impl<'a> Body<'a, '_> {
    fn scope(&mut self, statements: &'a [Statement<'a>]) -> Result<(), Error> {
        self.scopes.push(Scope::default());
        let frame_top = self.frame_top;
        let mut next = self.linker.code.instructions.len();
        for statement in statements {
            let (name, binding) = match statement {
                Statement::Label(line, name) => {
                    self.bind(*line, name, Binding::Label(next))?;
                    continue;
                }
                Statement::BranchTargets(name, labels) => (name, Binding::BranchTargets(labels)),
                Statement::Prototype(name) => (name, Binding::Prototype),
                _ => {
                    next += instruction_count(statement);
                    continue;
                }
            };
            self.innermost().names.insert(name, binding);
        }
        for statement in statements {
            match statement {
                Statement::Declaration(declaration) => self.declare(declaration)?,
                Statement::Scope(statements) => self.scope(statements)?,
                Statement::Instruction(instruction) => {
                    let decoded = isa::decode(self, instruction)?;
                    self.linker.code.instructions.push(decoded);
                }
                _ => {}
            }
        }
        self.frame_top = frame_top;
        self.scopes.pop();
        Ok(())
    }

    fn innermost(&mut self) -> &mut Scope<'a> {
        self.scopes.last_mut().expect("the parameters' scope is never left")
    }

    fn bind(&mut self, line: u32, name: &'a str, binding: Binding<'a>) -> Result<(), Error> {
        match self.innermost().names.insert(name, binding) {
            None => Ok(()),
            Some(_) => Err(Error::at(line, format!("{name} is declared twice"))),
        }
    }

    fn declare(&mut self, declaration: &Declaration<'a>) -> Result<(), Error> {
        if let Some(count) = declaration.range {
            self.innermost().ranges.push((declaration.name, count, declaration.element));
            Ok(())
        } else if declaration.space == StateSpace::Shared {
            let symbol = Symbol::Shared(self.linker.add_shared(declaration, false));
            self.bind(declaration.line, declaration.name, Binding::Symbol(symbol))
        } else {
            self.allocate(declaration).map(drop)
        }
    }

    /// Gives a register or a variable its place in the call frame.
    fn allocate(&mut self, declaration: &Declaration<'a>) -> Result<Slot, Error> {
        let Declaration { line, name, space, element, .. } = *declaration;
        let (size, align) = (declaration.size() as usize, declaration.align as usize);
        let (place, binding) = match space {
            StateSpace::Reg if declaration.dimensions.is_empty() => {
                let register = fresh_register(&mut self.function);
                (Place::Register(register), Binding::Register(register, element))
            }
            StateSpace::Local | StateSpace::Param => {
                let offset = self.frame_top.next_multiple_of(align);
                self.frame_top = offset + size;
                if self.frame_top > MAX_LOCAL_BYTES {
                    return Err(Error::at(line, format!("{name} does not fit in local memory")));
                }
                self.function.frame_bytes = self.function.frame_bytes.max(self.frame_top);
                self.function.frame_align = self.function.frame_align.max(align);
                self.local_bytes += if space == StateSpace::Local { size } else { 0 };
                (Place::Frame(offset), Binding::Frame(space, offset, size))
            }
            _ => return Err(Error::at(line, format!("unsupported kind of declaration: {name}"))),
        };
        self.bind(line, name, binding)?;
        Ok(Slot { place, size })
    }

    pub fn look_up(&mut self, name: &'a str) -> Result<Binding<'a>, String> {
        let binding = self.look_up_in_scopes(name);
        let binding =
            binding.map_or_else(|| resolve(self.symbols, name).map(Binding::Symbol), Ok)?;
        if let Binding::Symbol(Symbol::Shared(index)) = binding {
            self.uses.shared.insert(index);
        }
        Ok(binding)
    }

    fn look_up_in_scopes(&mut self, name: &'a str) -> Option<Binding<'a>> {
        for scope in self.scopes.iter_mut().rev() {
            if let Some(binding) = scope.names.get(name) {
                return Some(*binding);
            }
            let range = scope.ranges.iter().find(|(prefix, count, _)| {
                let index = name.strip_prefix(prefix).and_then(|digits| digits.parse().ok());
                index.is_some_and(|index: u64| index < *count)
            });
            if let Some((_, _, element)) = range {
                let binding = Binding::Register(fresh_register(&mut self.function), *element);
                scope.names.insert(name, binding);
                return Some(binding);
            }
        }
        None
    }

    pub fn take_address_of(&mut self, function: usize) {
        self.linker.address_taken.insert(function);
    }
}

fn fresh_register(function: &mut Function) -> Register {
    function.registers += 1;
    Register(function.registers as u32 - 1)
}

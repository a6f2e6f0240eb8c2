//! Sorts a module's instructions into tables, in one pass that skips what it does not know.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};

use spirv::{AddressingModel, ExecutionMode, ExecutionModel, Op, StorageClass};

use super::decorations::Decorations;
use super::stream::{self, Instruction};
use super::types::{Shape, Types};
use super::{Id, damaged};
use crate::{Error, Result};

#[derive(Default)]
pub(super) struct Declarations<'a> {
    pub entry_points: Vec<EntryPoint>,
    /// The operands of each execution mode, by entry point.
    pub modes: HashMap<(Id, ExecutionMode), &'a [u32]>,
    /// What `OpName` calls each result.
    pub debug_names: HashMap<Id, &'a [u32]>,
    pub decorations: Decorations<'a>,
    pub types: Types,
    pub constants: HashMap<Id, Constant<'a>>,
    /// Those outside functions.
    pub variables: BTreeMap<Id, Variable>,
    pub functions: HashMap<Id, Function<'a>>,
    has_memory_model: bool,
}

pub(super) struct EntryPoint {
    pub function: Id,
    pub name: String,
}

pub(super) struct Constant<'a> {
    pub op: Op,
    pub type_id: Id,
    pub operands: Cow<'a, [u32]>,
}

pub(super) struct Variable {
    pub class: Option<StorageClass>,
    pub pointer_type: Id,
    pub data_type: Option<Id>,
    pub initialiser: Option<Id>,
}

pub(super) struct Function<'a> {
    /// The type and id of each.
    pub parameters: Vec<(Id, Id)>,
    /// The instructions after `OpFunction`, up to `OpFunctionEnd`.
    pub body: &'a [u32],
}

impl<'a> Declarations<'a> {
    pub(super) fn parse(mut words: &'a [u32]) -> Result<Self> {
        let mut module = Self::default();
        while let Some(Instruction { op, operands }) = stream::next(&mut words)? {
            if let Some(op) = op {
                module.add(op, operands, &mut words)?;
            }
        }
        if module.has_memory_model { Ok(module) } else { Err(damaged("it has no memory model")) }
    }

    /// Files one instruction, and takes whatever belongs to it off `rest`.
    fn add(&mut self, op: Op, operands: &'a [u32], rest: &mut &'a [u32]) -> Result<()> {
        match (op, operands) {
            (Op::MemoryModel, &[addressing, _]) => {
                if addressing != AddressingModel::Physical64 as u32 {
                    let what = "SPIR-V without 64-bit physical addresses".into();
                    return Err(Error::Unsupported { what });
                }
                self.has_memory_model = true;
            }
            (Op::EntryPoint, &[model, function, ref name @ ..]) => {
                if model == ExecutionModel::Kernel as u32 {
                    self.entry_points.push(EntryPoint { function, name: stream::string(name)? });
                }
            }
            (Op::ExecutionMode | Op::ExecutionModeId, &[function, mode, ref operands @ ..]) => {
                self.modes
                    .extend(ExecutionMode::from_u32(mode).map(|it| ((function, it), operands)));
            }
            (Op::Name, &[id, ref name @ ..]) => _ = self.debug_names.insert(id, name),
            (Op::Decorate | Op::DecorateString, &[id, decoration, ref operands @ ..]) => {
                self.decorations.add(id, decoration, operands);
            }
            (Op::GroupDecorate, &[group, ref ids @ ..]) => self.decorations.add_group(group, ids),
            (Op::TypeArray, &[id, element, length]) => {
                if let Some(length) = self.literal(length) {
                    self.types.add_array(id, element, length);
                }
            }
            (Op::TypeStruct, &[id, ref members @ ..]) => {
                let members = continued(members, rest)?;
                self.types.add_struct(id, &members, self.decorations.of(id).is_packed);
            }
            (
                Op::Constant
                | Op::ConstantNull
                | Op::ConstantComposite
                | Op::ConstantFunctionPointerINTEL
                | Op::SpecConstant
                | Op::SpecConstantTrue
                | Op::SpecConstantFalse
                | Op::SpecConstantComposite
                | Op::SpecConstantOp,
                &[type_id, id, ref operands @ ..],
            ) => {
                let operands = continued(operands, rest)?;
                self.constants.insert(id, Constant { op, type_id, operands });
            }
            (Op::Variable | Op::UntypedVariableKHR, &[pointer_type, id, class, ref more @ ..]) => {
                let mut more = more.iter().copied();
                let data_type =
                    if op == Op::Variable { self.types.pointee(pointer_type) } else { more.next() };
                let (class, initialiser) = (StorageClass::from_u32(class), more.next());
                self.variables.insert(id, Variable { class, pointer_type, data_type, initialiser });
            }
            (Op::Function, &[_, id, ..]) => _ = self.functions.insert(id, function(rest)?),
            _ => _ = self.types.add(op, operands),
        }
        Ok(())
    }

    /// The bits of an integer constant, or of the default of one that can be specialized.
    pub(super) fn literal(&self, id: Id) -> Option<u64> {
        let constant = self.constants.get(&id)?;
        let Shape::Integer { .. } = self.types.get(constant.type_id)?.shape else { return None };
        match (constant.op, &*constant.operands) {
            (Op::ConstantNull, _) => Some(0),
            (Op::Constant | Op::SpecConstant, &[low]) => Some(low.into()),
            (Op::Constant | Op::SpecConstant, &[low, high]) => {
                Some(u64::from(high) << 32 | u64::from(low))
            }
            _ => None,
        }
    }
}

/// `operands`, and those that did not fit in one instruction (SPV_INTEL_long_composites).
fn continued<'a>(operands: &'a [u32], rest: &mut &'a [u32]) -> Result<Cow<'a, [u32]>> {
    const CONTINUATIONS: [Op; 3] = [
        Op::TypeStructContinuedINTEL,
        Op::ConstantCompositeContinuedINTEL,
        Op::SpecConstantCompositeContinuedINTEL,
    ];
    let (mut all, mut ahead) = (Cow::Borrowed(operands), *rest);
    while let Some(Instruction { op: Some(op), operands }) = stream::next(&mut ahead)?
        && CONTINUATIONS.contains(&op)
    {
        all.to_mut().extend(operands);
        *rest = ahead;
    }
    Ok(all)
}

/// Takes the rest of a function off `words`.
fn function<'a>(words: &mut &'a [u32]) -> Result<Function<'a>> {
    let (start, mut parameters) = (*words, Vec::new());
    while let Some(Instruction { op, operands }) = stream::next(words)? {
        match (op, operands) {
            (Some(Op::FunctionParameter), &[type_id, id]) => parameters.push((type_id, id)),
            (Some(Op::FunctionEnd), _) => {
                return Ok(Function { parameters, body: &start[..start.len() - words.len()] });
            }
            _ => {}
        }
    }
    Err(damaged("a function has no end"))
}

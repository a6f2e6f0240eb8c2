//! Gives each local-memory argument a buffer that ends at an inaccessible page.
//!
//! OpenCL would put it on the stack, where an overrun may pass. So a kernel with such a parameter
//! gets a new entry point, which takes an address in its place and calls the old one. An engine
//! runs one group at a time, so one buffer serves all groups.

use std::cell::RefCell;
use std::collections::HashMap;

use krec_image::level_zero::{ParameterKind, Signature};
use spirv::{Capability, Op};

use super::words::{HEADER_WORDS, instruction, instructions, literal, text};
use crate::error::Result;
use crate::limits::MAX_LOCAL_BYTES;
use crate::memory::pages::{Area, Pages, READ_WRITE, protect};

/// The place in the header of the first id that is not used.
const BOUND: usize = 3;
const GUARD_BYTES: usize = 1 << 20;
/// Compiled code may rely on this, so an overrun that stays below the next multiple passes.
const ALIGNMENT: usize = 16;

thread_local! {
    static BUFFERS: RefCell<Vec<Pages>> = const { RefCell::new(Vec::new()) };
}

/// The address of this engine's buffer for the first, second or later local argument of a kernel.
pub fn buffer(index: usize, size: usize) -> Result<usize> {
    BUFFERS.with_borrow_mut(|buffers| {
        while buffers.len() <= index {
            let pages = Area::default().take(MAX_LOCAL_BYTES + GUARD_BYTES, GUARD_BYTES)?;
            pages.spoil(libc::PROT_NONE);
            protect(&(pages.start()..pages.start() + MAX_LOCAL_BYTES), READ_WRITE);
            buffers.push(pages);
        }
        Ok(buffers[index].start() + MAX_LOCAL_BYTES - size.next_multiple_of(ALIGNMENT))
    })
}

/// Whether an address lies just beyond one of this engine's buffers.
pub fn is_overrun(address: usize) -> bool {
    let guards =
        |pages: &Pages| address.wrapping_sub(pages.start() + MAX_LOCAL_BYTES) < GUARD_BYTES;
    BUFFERS.with(|buffers| buffers.try_borrow().is_ok_and(|buffers| buffers.iter().any(guards)))
}

/// What OpenCL knows a kernel as.
pub fn entry_name(name: &str, signature: &Signature) -> String {
    let suffix = if signature.kinds.contains(&ParameterKind::Local) { "__guarded" } else { "" };
    format!("{name}{suffix}")
}

/// The instructions to add to an image, by the section that they go into.
#[derive(Default)]
struct Additions {
    next_id: u32,
    address_type: u32,
    decorations: Vec<u32>,
    types: Vec<u32>,
    functions: Vec<u32>,
}

impl Additions {
    fn id(&mut self) -> u32 {
        self.next_id += 1;
        self.next_id - 1
    }

    /// Adds a function that calls the kernel `old`, and gives its id.
    fn wrap(&mut self, image: &[u32], old: u32, kinds: &[ParameterKind]) -> Option<u32> {
        let mut body = instructions(image)
            .skip_while(|&(op, words)| op != Some(Op::Function) || words.get(2) != Some(&old));
        let void = *body.next()?.1.get(1)?;
        let parameters = body.filter(|&(op, _)| op == Some(Op::FunctionParameter));
        let (function, function_type) = (self.id(), self.id());
        let (mut types, mut call) = (vec![function_type, void], vec![void, self.id(), old]);
        let mut head = instruction(Op::Function, &[void, function, 0, function_type]);
        let mut block = instruction(Op::Label, &[self.id()]);
        for ((_, parameter), &kind) in parameters.zip(kinds) {
            let (&[_, mut its_type, old_id], id) = (parameter.first_chunk()?, self.id());
            if kind == ParameterKind::Local {
                let pointer = self.id();
                block.extend(instruction(Op::ConvertUToPtr, &[its_type, pointer, id]));
                call.push(pointer);
                its_type = self.address_type;
            } else {
                call.push(id);
                self.copy_decorations(image, old_id, id);
            }
            types.push(its_type);
            head.extend(instruction(Op::FunctionParameter, &[its_type, id]));
        }
        block.extend(instruction(Op::FunctionCall, &call));
        let end = [Op::Return, Op::FunctionEnd].map(|op| instruction(op, &[])).concat();
        self.types.extend(instruction(Op::TypeFunction, &types));
        self.functions.extend([head, block, end].concat());
        Some(function)
    }

    fn copy_decorations(&mut self, image: &[u32], from: u32, to: u32) {
        for (op, words) in instructions(image).take_while(|&(op, _)| op != Some(Op::Function)) {
            if let (Some(Op::Decorate), [first, target, rest @ ..]) = (op, words)
                && *target == from
            {
                self.decorations.extend([&[*first, to], rest].concat());
            }
        }
    }
}

/// The image with new entry points for the kernels that take local memory, if it has any.
pub fn guard(image: &[u32], signatures: &HashMap<String, Signature>) -> Option<Vec<u32>> {
    let mut new = Additions { next_id: *image.get(BOUND)?, ..Additions::default() };
    let mut output = image.get(..HEADER_WORDS)?.to_vec();
    let known = instructions(image).find_map(|(op, words)| match (op, words) {
        (Some(Op::TypeInt), &[_, id, 64, _]) => Some(id),
        _ => None,
    });
    new.address_type = known.unwrap_or_else(|| new.id());
    if known.is_none() {
        output.extend(instruction(Op::Capability, &[Capability::Int64 as u32]));
        new.types = instruction(Op::TypeInt, &[new.address_type, 64, 0]);
    }

    let mut wrappers = HashMap::new();
    for (op, words) in instructions(image) {
        match (op, words) {
            (Some(Op::EntryPoint), &[_, model, old, ref rest @ ..]) => {
                let name = text(rest);
                let signature = signatures.get(&name)?;
                let entry = entry_name(&name, signature);
                if entry != name {
                    let function = new.wrap(image, old, &signature.kinds)?;
                    let interface = rest.get(literal(&name).len()..)?;
                    let operands = [&[model, function], &*literal(&entry), interface].concat();
                    output.extend(instruction(Op::EntryPoint, &operands));
                    wrappers.insert(old, function);
                    continue;
                }
            }
            (Some(Op::ExecutionMode | Op::ExecutionModeId), [first, old, rest @ ..]) => {
                output.extend([&[*first, *wrappers.get(old).unwrap_or(old)], rest].concat());
                continue;
            }
            (Some(Op::Decorate), _) => output.append(&mut new.decorations),
            (Some(Op::Function), _) => output.append(&mut new.types),
            _ => {}
        }
        output.extend(words);
    }
    output.append(&mut new.functions);
    output[BOUND] = new.next_id;
    (!wrappers.is_empty()).then_some(output)
}

//! Calls, returns and the stack.

use std::sync::Arc;

use super::operand::Fit;
use super::{Decoded, Decoder, action, fallible};
use crate::FaultKind;
use crate::code::{Place, Slot, Source};
use crate::error::Raised;
use crate::link::Symbol;
use crate::link::body::Binding;
use crate::memory::FIRST_ADDRESS;
use crate::syntax::{Declaration, Operand, StateSpace};
use crate::thread::{Caller, Frame, JUNK, Machine, State, Thread};
use crate::types::U64;

const MAX_DEPTH: usize = 1024;

pub fn decode(d: &mut Decoder) -> Decoded {
    match d.opcode {
        "call" => call(d),
        "ret" => {
            d.flag("uni");
            fallible(leave)
        }
        "alloca" => {
            let ty = d.ty(&[&[U64]])?;
            let (result, size) = (d.destination(ty)?, d.source(ty)?);
            let align = match d.operands.split_off_first().map(|a| d.read(a, ty, Fit::Exact)) {
                None => 8,
                Some(Ok(Source::Constant(align))) if align.is_power_of_two() => align,
                Some(_) => return Err("its alignment is not a power of two".into()),
            };
            fallible(move |m| {
                let offset = m.thread.push_local(m.get(&size) as usize, align as usize)?;
                m.set(result, FIRST_ADDRESS + offset as u64);
                Ok(())
            })
        }
        "stacksave" => {
            let ty = d.ty(&[&[U64]])?;
            let result = d.destination(ty)?;
            action(move |m| m.set(result, FIRST_ADDRESS + m.thread.local.len() as u64))
        }
        "stackrestore" => {
            let ty = d.ty(&[&[U64]])?;
            let saved = d.source(ty)?;
            fallible(move |m| {
                let (top, frame) = (m.get(&saved).wrapping_sub(FIRST_ADDRESS), m.thread.frame);
                let function = &m.grid.instance.program().code.functions[frame.function];
                let allowed = frame.local + function.frame_bytes..=m.thread.local.len();
                if !allowed.contains(&(top as usize)) {
                    return Err(FaultKind::IllegalUse.raise("stackrestore of an unsaved pointer"));
                }
                m.thread.local.truncate(top as usize);
                Ok(())
            })
        }
        _ => Ok(None),
    }
}

fn call(d: &mut Decoder) -> Decoded {
    d.flag("uni");
    let results: Arc<[Slot]> = slots(d)?.into();
    let (callee, arguments) = (d.binding()?, slots(d)?);
    let check = |takes: &[usize], gives: &[usize]| {
        let agrees = sizes(&arguments).eq(takes.iter().copied())
            && (results.is_empty() || sizes(&results).eq(gives.iter().copied()));
        agrees.then_some(()).ok_or("its arguments or results do not match the function's")
    };
    match callee {
        Binding::Symbol(Symbol::Function(index)) if !d.body.linker.functions[index].is_kernel => {
            let declared = |list: &[Declaration]| -> Vec<usize> {
                list.iter().map(|declaration| declaration.size() as usize).collect()
            };
            let function = d.body.linker.functions[index];
            check(&declared(&function.parameters), &declared(&function.results))?;
            d.body.uses.callees.insert(index);
            fallible(move |m| enter(m, index, &arguments, &results))
        }
        Binding::Symbol(Symbol::Builtin(builtin)) => {
            check(builtin.parameters, builtin.results)?;
            fallible(move |m| {
                // A system call is slow, so it takes effect a round later. LLVM 19's dynamic
                // schedules need that: all threads read an array while one allocates or frees it.
                m.thread.in_system_call ^= true;
                if m.thread.in_system_call {
                    m.thread.next -= 1;
                    m.thread.state = State::Yielding;
                    return Ok(());
                }
                let frame = m.thread.frame;
                let values: Vec<_> = arguments.iter().map(|a| read(m.thread, frame, *a)).collect();
                let value = (builtin.run)(m, &values)?;
                results.iter().for_each(|result| write(m.thread, frame, *result, value));
                Ok(())
            })
        }
        Binding::Register(pointer, ty) if ty.bits == 64 => {
            if !matches!(d.binding()?, Binding::Prototype | Binding::Symbol(Symbol::Variable(..))) {
                return Err("it needs a prototype or a list of targets".into());
            }
            d.body.uses.calls_indirectly = true;
            fallible(move |m| {
                let address = m.thread.register(pointer);
                let index = m.grid.instance.function_at(address).ok_or_else(|| {
                    FaultKind::IllegalAddress.raise(format!("no function is at {address:#x}"))
                })?;
                let function = &m.grid.instance.program().code.functions[index];
                if !sizes(&arguments).eq(sizes(&function.parameters))
                    || !results.is_empty() && !sizes(&results).eq(sizes(&function.results))
                {
                    let message = format!("call of {} with the wrong prototype", function.name);
                    return Err(FaultKind::IllegalUse.raise(message));
                }
                enter(m, index, &arguments, &results)
            })
        }
        _ => Err("its target is not a function".into()),
    }
}

/// The next operand, if that is a list of arguments or results.
fn slots(d: &mut Decoder) -> Result<Vec<Slot>, String> {
    let Some(Operand::List(items)) = d.operands.first() else { return Ok(Vec::new()) };
    d.operand()?;
    let slot = |item: &_| {
        let Operand::Name(name, 0) = *item else { return Err("an argument has no name".into()) };
        match d.body.look_up(name)? {
            Binding::Register(r, ty) => Ok(Slot { place: Place::Register(r), size: ty.bytes() }),
            Binding::Frame(StateSpace::Param, at, size) => {
                Ok(Slot { place: Place::Frame(at), size })
            }
            _ => Err(format!("{name} is neither a register nor a .param variable")),
        }
    };
    items.iter().map(slot).collect()
}

fn sizes(slots: &[Slot]) -> impl Iterator<Item = usize> {
    slots.iter().map(|slot| slot.size)
}

fn enter(
    machine: &mut Machine,
    index: usize,
    arguments: &[Slot],
    results: &Arc<[Slot]>,
) -> Result<(), Raised> {
    let function = &machine.grid.instance.program().code.functions[index];
    let thread = &mut *machine.thread;
    if thread.callers.len() == MAX_DEPTH {
        return Err(FaultKind::IllegalAddress.raise("stack overflow"));
    }
    let (frame, next, local_bytes) = (thread.frame, thread.next, thread.local.len());
    let local = thread.push_local(function.frame_bytes, function.frame_align)?;
    thread.callers.push(Caller { frame, next, local_bytes, results: Arc::clone(results) });
    thread.frame = Frame { function: index, registers: thread.registers.len(), local };
    thread.registers.resize(thread.frame.registers + function.registers, JUNK);
    thread.next = function.start;
    copy(thread, frame, arguments, &function.parameters);
    Ok(())
}

/// Returns from a function, or ends a thread that is in its kernel.
pub fn leave(machine: &mut Machine) -> Result<(), Raised> {
    let thread = &mut *machine.thread;
    let Some(caller) = thread.callers.pop() else {
        thread.state = State::Exited;
        return Ok(());
    };
    let callee = std::mem::replace(&mut thread.frame, caller.frame);
    let function = &machine.grid.instance.program().code.functions[callee.function];
    copy(thread, callee, &function.results, &caller.results);
    thread.registers.truncate(callee.registers);
    thread.local.truncate(caller.local_bytes);
    thread.next = caller.next;
    Ok(())
}

/// Copies slots of the frame `from` to slots of the current one.
fn copy(thread: &mut Thread, from: Frame, sources: &[Slot], destinations: &[Slot]) {
    let to = thread.frame;
    for (source, destination) in sources.iter().zip(destinations) {
        if let (Place::Frame(start), Place::Frame(at)) = (source.place, destination.place) {
            let start = from.local + start;
            thread.local.copy_within(start..start + source.size, to.local + at);
        } else {
            write(thread, to, *destination, read(thread, from, *source));
        }
    }
}

/// The value in a slot of at most eight bytes.
fn read(thread: &Thread, frame: Frame, slot: Slot) -> u64 {
    let mut bytes = [0; 8];
    match slot.place {
        Place::Register(register) => {
            return thread.registers[frame.registers + register.0 as usize];
        }
        Place::Frame(offset) => {
            bytes[..slot.size].copy_from_slice(&thread.local[frame.local + offset..][..slot.size]);
        }
    }
    u64::from_le_bytes(bytes)
}

fn write(thread: &mut Thread, frame: Frame, slot: Slot, value: u64) {
    match slot.place {
        Place::Register(register) => {
            thread.registers[frame.registers + register.0 as usize] = value
        }
        Place::Frame(offset) => thread.local[frame.local + offset..][..slot.size]
            .copy_from_slice(&value.to_le_bytes()[..slot.size]),
    }
}

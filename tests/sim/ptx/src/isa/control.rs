//! Branches, and the ways in which a thread pauses or ends.

use super::{Decoded, Decoder, action, fallible};
use crate::FaultKind;
use crate::link::body::Binding;
use crate::thread::State;
use crate::types::U32;

/// The ISA's longest `nanosleep`.
const MAX_SLEEP: u64 = 1_000_000;

pub fn decode(d: &mut Decoder) -> Decoded {
    match d.opcode {
        "bra" => {
            d.flag("uni");
            let target = label(d.binding()?)?;
            action(move |m| m.thread.next = target)
        }
        "brx" => indexed_branch(d),
        "exit" => action(|m| m.thread.state = State::Exited),
        "trap" => fallible(|_| Err(FaultKind::Trap.raise("trap"))),
        "brkpt" => fallible(|_| Err(FaultKind::Trap.raise("breakpoint"))),
        "nanosleep" => {
            let ty = d.ty(&[&[U32]])?;
            let duration = d.source(ty)?;
            action(move |m| {
                m.grid.clock += ty.extend(m.get(&duration)).min(MAX_SLEEP);
                m.thread.state = State::Yielding;
            })
        }
        _ => Ok(None),
    }
}

fn label(binding: Binding) -> Result<usize, String> {
    match binding {
        Binding::Label(target) => Ok(target),
        _ => Err("its target is not a label".into()),
    }
}

fn indexed_branch(d: &mut Decoder) -> Decoded {
    d.one_of(&["idx"])?;
    d.flag("uni");
    let index = d.source(U32)?;
    let Binding::BranchTargets(names) = d.binding()? else {
        return Err("it needs a .branchtargets list".into());
    };
    let targets = names.iter().map(|name| label(d.body.look_up(name)?));
    let targets = targets.collect::<Result<Vec<_>, _>>()?;
    fallible(move |m| {
        let index = m.get(&index) as u32;
        let target = targets.get(index as usize);
        m.thread.next = *target.ok_or_else(|| {
            FaultKind::IllegalUse.raise(format!("branch index {index} is out of range"))
        })?;
        Ok(())
    })
}

//! Instructions that all 32 lanes of a warp execute together, marked `.sync.aligned`.
//!
//! Each lane offers its inputs and waits. The ISA leaves the result undefined if a lane has exited
//! or is at another instruction; here that is a deadlock, and so a fault.

use std::sync::Arc;

use super::{Decoded, Decoder, fallible};
use crate::code::Register;
use crate::error::Raised;
use crate::thread::{Machine, State, Thread, WARP_SIZE};

/// A list of values for each lane.
pub type Lanes = [Vec<u64>; WARP_SIZE];

/// What a waiting lane has brought.
pub struct Offer {
    inputs: Vec<u64>,
    operation: Arc<Operation>,
}

struct Operation {
    results: Vec<Register>,
    compute: Box<dyn Fn(&Lanes) -> Lanes + Send + Sync>,
}

/// An instruction whose `results` are a function of what `gather` gives in every lane.
pub fn emit(
    d: &mut Decoder,
    results: Vec<Register>,
    gather: impl Fn(&mut Machine) -> Result<Vec<u64>, Raised> + Send + Sync + 'static,
    compute: impl Fn(&Lanes) -> Lanes + Send + Sync + 'static,
) -> Decoded {
    d.one_of(&["sync"])?;
    d.one_of(&["aligned"])?;
    let operation = Arc::new(Operation { results, compute: Box::new(compute) });
    fallible(move |m| {
        m.thread.offer = Some(Offer { inputs: gather(m)?, operation: operation.clone() });
        m.thread.state = State::Offering;
        Ok(())
    })
}

/// Completes the instruction at which the whole warp waits, if there is one.
pub fn complete(lanes: &mut [Thread]) {
    let Some(first) = &lanes[0].offer else { return };
    let operation = first.operation.clone();
    let takes_part = |lane: &Thread| {
        lane.offer.as_ref().is_some_and(|offer| Arc::ptr_eq(&offer.operation, &operation))
    };
    if lanes.len() < WARP_SIZE || !lanes.iter().all(takes_part) {
        return;
    }
    let inputs = std::array::from_fn(|lane| lanes[lane].offer.take().expect("it waits").inputs);
    for (lane, values) in lanes.iter_mut().zip((operation.compute)(&inputs)) {
        for (register, value) in operation.results.iter().zip(values) {
            lane.set(*register, value);
        }
        lane.state = State::Running;
    }
}

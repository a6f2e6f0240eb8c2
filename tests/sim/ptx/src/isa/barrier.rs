//! The barriers of a block: `bar` and `barrier`.
//!
//! As the ISA describes, a thread first waits for the other live threads of its warp. The warp then
//! arrives as a whole, and counts as 32 threads.

use super::{Decoded, Decoder, fallible};
use crate::FaultKind;
use crate::code::Register;
use crate::error::Raised;
use crate::thread::{State, Thread, WARP_SIZE};
use crate::types::{PRED, U32};

const BARRIERS: usize = 16;

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Sync,
    Arrive,
    Count,
    All,
    Any,
}

/// One thread's use of a barrier.
#[derive(Clone, Copy)]
pub struct Request {
    pub barrier: u8,
    /// How many threads take part, unless all do.
    expected: Option<u32>,
    mode: Mode,
    vote: bool,
    result: Register,
}

pub fn decode(d: &mut Decoder) -> Decoded {
    match d.opcode {
        "bar" => {}
        "barrier" => _ = d.flag("aligned"),
        _ => return Ok(None),
    }
    d.flag("cta");
    let mode = match d.one_of(&["sync", "arrive", "red"])? {
        "sync" => Mode::Sync,
        "arrive" => Mode::Arrive,
        _ => d.choice(&[("popc", Mode::Count), ("and", Mode::All), ("or", Mode::Any)])?,
    };
    let reduces = !matches!(mode, Mode::Sync | Mode::Arrive);
    let mut result = Register::SINK;
    if reduces {
        let ty = d.ty(&[&[if mode == Mode::Count { U32 } else { PRED }]])?;
        result = d.destination(ty)?;
    }
    let barrier = d.source(U32)?;
    let counted = mode == Mode::Arrive || d.operands.len() > usize::from(reduces);
    let expected = counted.then(|| d.source(U32)).transpose()?;
    let vote = reduces.then(|| d.source(PRED)).transpose()?;
    fallible(move |m| {
        let (barrier, expected) = (m.get(&barrier) as u32, expected.map(|n| m.get(&n) as u32));
        if barrier as usize >= BARRIERS {
            return Err(FaultKind::IllegalUse.raise(format!("there is no barrier {barrier}")));
        }
        if let Some(count) = expected.filter(|n| *n == 0 || n % WARP_SIZE as u32 != 0) {
            let message = format!("a barrier for {count} threads, which are not whole warps");
            return Err(FaultKind::IllegalUse.raise(message));
        }
        let (barrier, vote) = (barrier as u8, vote.is_some_and(|vote| m.holds(&vote)));
        m.thread.state = State::Arriving(Request { barrier, expected, mode, vote, result });
        Ok(())
    })
}

#[derive(Clone, Copy, Default)]
struct Barrier {
    /// A bit for each warp that has arrived.
    arrived: u32,
    expected: Option<u32>,
    voters: u32,
    ayes: u32,
}

#[derive(Default)]
pub struct Barriers([Barrier; BARRIERS]);

impl Barriers {
    /// Lets warps arrive, and wakes the threads of each barrier that is complete.
    pub fn complete(&mut self, threads: &mut [Thread]) -> Result<(), (usize, Raised)> {
        let warps = threads.chunks(WARP_SIZE).enumerate();
        let live = warps.filter(|(_, lanes)| !lanes.iter().all(Thread::has_exited));
        let live = live.fold(0, |live, (warp, _)| live | (1 << warp));
        for warp in 0..threads.len().div_ceil(WARP_SIZE) {
            let lanes = threads.chunks_mut(WARP_SIZE).nth(warp).expect("the warp exists");
            if let Some(barrier) = self.arrive(warp, lanes)? {
                self.release(barrier, live, threads);
            }
        }
        // A warp that exits may be all that a barrier was waiting for.
        (0..BARRIERS).for_each(|barrier| self.release(barrier, live, threads));
        Ok(())
    }

    /// Returns the barrier at which all live lanes of the warp are, if there is one.
    fn arrive(
        &mut self,
        warp: usize,
        lanes: &mut [Thread],
    ) -> Result<Option<usize>, (usize, Raised)> {
        let mut live = lanes.iter().filter(|lane| !lane.has_exited()).map(|lane| lane.state);
        let Some(State::Arriving(first)) = live.next() else { return Ok(None) };
        if !live.all(|state| matches!(state, State::Arriving(r) if r.barrier == first.barrier)) {
            return Ok(None);
        }
        let barrier = &mut self.0[usize::from(first.barrier)];
        let earlier = *barrier;
        barrier.arrived |= 1 << warp;
        barrier.expected = if earlier.arrived == 0 { first.expected } else { earlier.expected };
        for lane in lanes {
            let State::Arriving(request) = lane.state else { continue };
            let misuse = if earlier.arrived == barrier.arrived {
                Some("a warp arrives twice")
            } else {
                (request.expected != barrier.expected).then_some("threads give different counts")
            };
            if let Some(misuse) = misuse {
                let message = format!("{misuse} at barrier {}", request.barrier);
                return Err((lane.index as usize, FaultKind::IllegalUse.raise(message)));
            }
            barrier.voters += 1;
            barrier.ayes += u32::from(request.vote);
            let waits = request.mode != Mode::Arrive;
            lane.state = if waits { State::Parked(request) } else { State::Running };
        }
        Ok(Some(first.barrier.into()))
    }

    fn release(&mut self, index: usize, live_warps: u32, threads: &mut [Thread]) {
        let Barrier { arrived, expected, voters, ayes } = self.0[index];
        let complete = match expected {
            Some(count) => arrived.count_ones() * WARP_SIZE as u32 >= count,
            None => arrived != 0 && live_warps & !arrived == 0,
        };
        if !complete {
            return;
        }
        self.0[index] = Barrier::default();
        for thread in threads {
            if let State::Parked(request) = thread.state
                && usize::from(request.barrier) == index
            {
                let value = match request.mode {
                    Mode::All => (ayes == voters).into(),
                    Mode::Any => (ayes != 0).into(),
                    _ => ayes.into(),
                };
                thread.set(request.result, value);
                thread.state = State::Running;
            }
        }
    }
}

//! Operations among the lanes of a warp: shuffles, votes, matches, reductions and `activemask`.
//!
//! A lane waits until every live lane of its member mask has reached the same operation with the
//! same mask, though perhaps in another instruction, as the ISA allows from sm_70 on.

use super::{Decoded, Decoder, action, fallible};
use crate::FaultKind;
use crate::code::{Register, Source};
use crate::thread::{JUNK, State, Thread, WARP_SIZE};
use crate::types::*;

/// For how many rounds `activemask` waits for lanes that are still running, and may be spinning.
const PATIENCE: u64 = 16;

#[derive(Clone, Copy, PartialEq)]
enum Operation {
    Sync,
    Shuffle(Direction),
    All,
    Any,
    Uniform,
    Ballot,
    MatchAny,
    MatchAll,
    Reduce(Reduction, bool),
    ActiveMask,
}

#[derive(Clone, Copy, PartialEq)]
enum Direction {
    Up,
    Down,
    Butterfly,
    Index,
}

#[derive(Clone, Copy, PartialEq)]
enum Reduction {
    Add,
    Min,
    Max,
    And,
    Or,
    Xor,
}

/// One lane's part in an operation.
#[derive(Clone, Copy)]
pub struct Request {
    operation: Operation,
    pub members: u32,
    /// Its input or, for `activemask`, how many rounds it has waited.
    value: u64,
    /// The lane and the bounds of a shuffle.
    selectors: [u32; 2],
    results: (Register, Register),
}

pub fn decode(d: &mut Decoder) -> Decoded {
    use Operation::*;
    let opcode = d.opcode;
    let (operation, ty, out) = match opcode {
        "bar" if d.flag("warp") => (Sync, PRED, PRED),
        "shfl" => {
            use Direction::*;
            let directions = [("up", Up), ("down", Down), ("bfly", Butterfly), ("idx", Index)];
            (Shuffle(d.choice(&directions)?), d.ty(&[&[B32]])?, B32)
        }
        "vote" if d.flag("ballot") => (Ballot, PRED, d.ty(&[&[B32]])?),
        "vote" => {
            (d.choice(&[("all", All), ("any", Any), ("uni", Uniform)])?, PRED, d.ty(&[&[PRED]])?)
        }
        "match" => (d.choice(&[("any", MatchAny), ("all", MatchAll)])?, d.ty(&[&[B32, B64]])?, B32),
        "redux" => {
            use Reduction::*;
            let ty = d.ty(&[&[U32, S32, B32]])?;
            let reduction = match ty {
                B32 => d.choice(&[("and", And), ("or", Or), ("xor", Xor)])?,
                _ => d.choice(&[("add", Add), ("min", Min), ("max", Max)])?,
            };
            (Reduce(reduction, ty.is_signed()), ty, ty)
        }
        "activemask" => return active_mask(d),
        _ => return Ok(None),
    };
    d.one_of(&["sync"])?;
    let nothing = Source::Constant(0);
    let (results, value) = match operation {
        Sync => ((Register::SINK, Register::SINK), nothing),
        Shuffle(_) | MatchAll => (d.destination_pair(out)?, d.source(ty)?),
        _ => ((d.destination(out)?, Register::SINK), d.source(ty)?),
    };
    let selectors = if let Shuffle(_) = operation { d.sources([B32; 2])? } else { [nothing; 2] };
    let members = d.source(B32)?;
    fallible(move |m| {
        let (members, lane) = (m.get(&members) as u32, m.thread.lane());
        if !contains(members, lane as usize) {
            let message = format!("lane {lane} is not in its own member mask {members:#010x}");
            return Err(FaultKind::IllegalUse.raise(message));
        }
        let (value, selectors) = (ty.extend(m.get(&value)), selectors.map(|s| m.get(&s) as u32));
        m.thread.state = State::InWarp(Request { operation, members, value, selectors, results });
        Ok(())
    })
}

fn active_mask(d: &mut Decoder) -> Decoded {
    let ty = d.ty(&[&[B32]])?;
    let (operation, results) = (Operation::ActiveMask, (d.destination(ty)?, Register::SINK));
    let request = Request { operation, members: 0, value: 0, selectors: [0; 2], results };
    action(move |m| m.thread.state = State::InWarp(request))
}

fn contains(mask: u32, lane: usize) -> bool {
    (mask >> lane) & 1 != 0
}

fn lanes_of(mask: u32) -> impl Iterator<Item = usize> {
    (0..WARP_SIZE).filter(move |lane| contains(mask, *lane))
}

fn mask_of(lanes: &[Thread], included: impl Fn(&Thread) -> bool) -> u32 {
    lanes.iter().filter(|lane| included(lane)).fold(0, |mask, lane| mask | (1 << lane.lane()))
}

/// Completes each operation of one warp for which all members are waiting.
pub fn complete(lanes: &mut [Thread]) {
    let mut pending = mask_of(lanes, |lane| matches!(lane.state, State::InWarp(_)));
    let mut asking = 0;
    while let Some(first) = lanes_of(pending).next() {
        let State::InWarp(request) = lanes[first].state else { unreachable!("the lane waits") };
        let group = mask_of(lanes, |lane| {
            matches!(lane.state, State::InWarp(other)
                if (other.operation, other.members) == (request.operation, request.members))
        });
        pending &= !group;
        if request.operation == Operation::ActiveMask {
            asking = group;
        } else if group == request.members & mask_of(lanes, |lane| !lane.has_exited()) {
            exchange(lanes, group);
        }
    }
    if asking != 0 {
        answer_active_masks(lanes, asking);
    }
}

/// Lets lanes that are behind catch up, so that they reconverge as they usually do on hardware.
fn answer_active_masks(lanes: &mut [Thread], asking: u32) {
    let mut overdue = None;
    for lane in lanes_of(asking) {
        if let State::InWarp(Request { value: waited, .. }) = &mut lanes[lane].state {
            *waited += 1;
            overdue = overdue.or((*waited > PATIENCE).then_some(lane));
        }
    }
    let settled = !lanes.iter().any(|lane| matches!(lane.state, State::Running));
    let hindmost = lanes_of(asking).min_by(|a, b| path(&lanes[*a]).cmp(path(&lanes[*b])));
    if let Some(leader) = overdue.or(hindmost.filter(|_| settled)) {
        exchange(lanes, asking & mask_of(lanes, |lane| path(lane).eq(path(&lanes[leader]))));
    }
}

/// The instruction at which a lane is, and the calls that led there.
fn path(lane: &Thread) -> impl Iterator<Item = usize> {
    lane.callers.iter().map(|caller| caller.next).chain([lane.next])
}

fn exchange(lanes: &mut [Thread], group: u32) {
    // A shuffle from a lane that does not take part gives an undefined value.
    let mut values = [JUNK; WARP_SIZE];
    for lane in lanes_of(group) {
        if let State::InWarp(request) = lanes[lane].state {
            values[lane] = request.value;
        }
    }
    for lane in lanes_of(group) {
        if let State::InWarp(request) = lanes[lane].state {
            let (value, predicate) = request.result(lane, group, &values);
            lanes[lane].set(request.results.0, value);
            lanes[lane].set(request.results.1, predicate.into());
            lanes[lane].state = State::Running;
        }
    }
}

impl Request {
    fn result(&self, lane: usize, group: u32, values: &[u64; WARP_SIZE]) -> (u64, bool) {
        let holding = |value| {
            lanes_of(group).filter(|other| values[*other] == value).fold(0u32, |m, l| m | (1 << l))
        };
        let value = match self.operation {
            Operation::Shuffle(direction) => {
                let source = self.shuffle_source(direction, lane as i32);
                return (values[source.unwrap_or(lane)], source.is_some());
            }
            Operation::MatchAll if holding(self.value) == group => return (group.into(), true),
            Operation::MatchAll | Operation::Sync => 0,
            Operation::MatchAny => holding(self.value),
            Operation::All => (holding(1) == group).into(),
            Operation::Any => (holding(1) != 0).into(),
            Operation::Uniform => (holding(self.value) == group).into(),
            Operation::Ballot => holding(1),
            Operation::ActiveMask => group,
            Operation::Reduce(reduction, _) => {
                let combine = |a: i64, b| match reduction {
                    Reduction::Add => a + b,
                    Reduction::Min => a.min(b),
                    Reduction::Max => a.max(b),
                    Reduction::And => a & b,
                    Reduction::Or => a | b,
                    Reduction::Xor => a ^ b,
                };
                let inputs = lanes_of(group).map(|other| values[other] as i64);
                inputs.reduce(combine).expect("a lane is in its own group") as u32
            }
        };
        (value.into(), false)
    }

    /// The lane that a shuffle reads, if that is in range.
    fn shuffle_source(&self, direction: Direction, lane: i32) -> Option<usize> {
        let [b, c] = self.selectors.map(|selector| selector as i32);
        let (operand, clamp, segment) = (b & 31, c & 31, (c >> 8) & 31);
        let bound = (lane & segment) | (clamp & !segment);
        let source = match direction {
            Direction::Up => lane - operand,
            Direction::Down => lane + operand,
            Direction::Butterfly => lane ^ operand,
            Direction::Index => (lane & segment) | (operand & !segment),
        };
        let in_range = if direction == Direction::Up { source >= bound } else { source <= bound };
        in_range.then_some(source as usize)
    }
}

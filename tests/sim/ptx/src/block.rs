//! Runs the threads of one block in rounds.
//!
//! In a round each thread runs until it waits, exits or has used its turn. Then warp operations and
//! barriers complete. Threads are thus independent, as they may be since sm_70.

use crate::code::Code;
use crate::error::Raised;
use crate::grid::{Common, coordinates, volume};
use crate::isa::barrier::Barriers;
use crate::isa::{collective, warp};
use crate::memory::RESERVED_SHARED_BYTES;
use crate::thread::{JUNK, Machine, State, Thread, WARP_SIZE};
use crate::{FaultKind, Memory, Progress};

/// The most instructions that a thread runs in one round.
const TURN: u64 = 256;

pub struct Block {
    position: [u32; 3],
    threads: Vec<Thread>,
    /// The reserved bytes, and then the kernel's own.
    shared: Vec<u8>,
    barriers: Barriers,
    /// The next thread of this round.
    cursor: usize,
}

impl Block {
    pub fn new(position: [u32; 3], grid: &Common) -> Self {
        let entry = grid.entry();
        let kernel = &grid.instance.program().code.functions[entry.function];
        let threads = 0..volume(grid.launch.block) as u32;
        let shared_bytes = entry.dynamic_shared_offset + grid.launch.dynamic_shared_bytes;
        Self {
            position,
            threads: threads.map(|index| Thread::new(index, entry.function, kernel)).collect(),
            shared: vec![JUNK as u8; RESERVED_SHARED_BYTES + shared_bytes as usize],
            barriers: Barriers::default(),
            cursor: 0,
        }
    }

    pub fn has_exited(&self) -> bool {
        self.threads.iter().all(Thread::has_exited)
    }

    /// Goes on with the current round, and says whether that is done.
    pub fn run_round(
        &mut self,
        code: &Code,
        grid: &mut Common,
        memory: &mut dyn Memory,
        budget: &mut u64,
    ) -> Result<Progress, Raised> {
        while let Some(thread) = self.threads.get_mut(self.cursor) {
            if matches!(thread.state, State::Running) {
                if *budget == 0 {
                    return Ok(Progress::Running);
                }
                let (reserved, shared) = self.shared.split_at_mut(RESERVED_SHARED_BYTES);
                let mut machine =
                    Machine { thread, block: self.position, shared, reserved, grid, memory };
                match take_turn(code, &mut machine) {
                    Ok(used) => *budget = budget.saturating_sub(used),
                    Err(fault) => return Err(self.locate(fault, self.cursor, grid)),
                }
            }
            self.cursor += 1;
        }
        self.cursor = 0;
        self.synchronise().map_err(|(thread, fault)| self.locate(fault, thread, grid))?;
        Ok(Progress::Done)
    }

    /// Wakes the threads that can go on. A fault comes with the index of a thread to blame.
    fn synchronise(&mut self) -> Result<(), (usize, Raised)> {
        self.threads.chunks_mut(WARP_SIZE).for_each(warp::complete);
        self.threads.chunks_mut(WARP_SIZE).for_each(collective::complete);
        self.barriers.complete(&mut self.threads)?;
        if self.threads.iter().any(|thread| matches!(thread.state, State::Running)) {
            return Ok(());
        }
        let waiting = self.threads.iter().enumerate().find_map(|(index, thread)| {
            Some(match thread.state {
                State::InWarp(request) => (index, format!("lanes {:#010x}", request.members)),
                State::Offering => (index, "all 32 lanes".into()),
                State::Arriving(request) | State::Parked(request) => {
                    (index, format!("barrier {}", request.barrier))
                }
                _ => return None,
            })
        });
        waiting.map_or(Ok(()), |(index, awaited)| {
            Err((index, FaultKind::IllegalUse.raise(format!("deadlock waiting for {awaited}"))))
        })
    }

    /// Adds to `fault` that it arose at the last instruction of the thread with this index.
    fn locate(&self, mut fault: Raised, index: usize, grid: &Common) -> Raised {
        let (thread, code) = (&self.threads[index], &grid.instance.program().code);
        fault.message += &format!(
            ", in kernel {}, block {:?}, thread {:?}, at PTX line {}",
            grid.kernel().name,
            self.position,
            coordinates(index as u64, grid.launch.block),
            code.instructions[thread.next - 1].line,
        );
        if !thread.callers.is_empty() {
            fault.message += &format!(" in {}", code.functions[thread.frame.function].name);
        }
        fault
    }
}

/// Runs one thread for one round, and returns how many instructions that took.
fn take_turn(code: &Code, machine: &mut Machine) -> Result<u64, Raised> {
    let mut used = 0;
    while used < TURN && matches!(machine.thread.state, State::Running) {
        let instruction = &code.instructions[machine.thread.next];
        machine.thread.next += 1;
        machine.grid.clock += 1;
        used += 1;
        let thread = &machine.thread;
        if instruction.guard.is_none_or(|(guard, on)| (thread.register(guard) & 1 != 0) == on) {
            (instruction.action)(machine)?;
        }
    }
    if matches!(machine.thread.state, State::Yielding) {
        machine.thread.state = State::Running;
    }
    Ok(used)
}

//! A work-group: waves that take turns, share LDS and meet at barriers.

use std::array;

use crate::Fault;
use crate::kernel::Kernel;
use crate::memory::Bus;
use crate::wave::{JUNK_BYTE, LANES, State, Surroundings, Wave};

/// How many instructions a wave runs before the next, for which it may be spinning.
const TURN: u64 = 512;

#[derive(Default)]
pub(crate) struct Group {
    index: [u32; 3],
    waves: Vec<Wave>,
    lds: Vec<u8>,
    /// The wave whose turn is next.
    next: usize,
}

impl Group {
    /// Becomes the group `index` of the grid, before its first instruction.
    pub fn start(&mut self, kernel: &Kernel, index: [u32; 3]) {
        let launch = &kernel.launch;
        let size: [u32; 3] = array::from_fn(|axis| {
            let whole = u32::from(launch.workgroup_size[axis]);
            whole.min(launch.grid_size[axis] - index[axis] * whole)
        });
        let items: u32 = size.iter().product();
        self.waves.resize((items as usize).div_ceil(LANES), Wave::ENDED);
        for (wave, number) in self.waves.iter_mut().zip(0..) {
            kernel.start(wave, index, size, number);
        }
        self.lds.clear();
        self.lds.resize(launch.group_segment_size as usize, JUNK_BYTE);
        self.index = index;
        self.next = 0;
    }

    pub fn has_ended(&self) -> bool {
        self.waves.iter().all(|wave| wave.state == State::Ended)
    }

    /// Runs until the group ends or `budget` instructions have run, and returns how many did.
    pub fn run(&mut self, kernel: &mut Kernel, bus: &mut Bus, budget: u64) -> Result<u64, Fault> {
        let mut spent = 0;
        while spent < budget && !self.has_ended() {
            // A barrier does not wait for waves that have ended.
            if self.waves.iter().all(|wave| wave.state != State::Running) {
                let waiting = self.waves.iter_mut().filter(|wave| wave.state == State::AtBarrier);
                waiting.for_each(|wave| wave.state = State::Running);
            }
            let number = self.next;
            self.next = (number + 1) % self.waves.len();
            let wave = &mut self.waves[number];
            let Kernel { launch, code, workspace, .. } = kernel;
            let mut surroundings = Surroundings { bus, lds: &mut self.lds, launch, workspace };
            let limit = budget.min(spent + TURN);
            while wave.state == State::Running && spent < limit {
                let pc = wave.pc;
                let fault = |cause| Fault { cause, pc, group: self.index, wave: number as u32 };
                code.step(wave, &mut surroundings).map_err(fault)?;
                spent += 1;
            }
        }
        Ok(spent)
    }
}

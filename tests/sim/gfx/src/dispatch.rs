//! One kernel dispatch, run a slice at a time.

use std::collections::VecDeque;

use crate::group::Group;
use crate::kernel::Kernel;
use crate::memory::Bus;
use crate::{Fault, Memory};

/// A group that has run this many instructions makes way for another, which it may be awaiting.
const TURN: u64 = 1 << 15;

/// How many groups may have started and not ended: as many waves as four compute units hold.
const RESIDENT_GROUPS: usize = 128;

/// Where LDS and scratch appear among flat addresses. Each base is a multiple of 4 GiB, and must
/// be what the driver reports to the runtime, since code may read it from the queue instead.
#[derive(Clone, Copy, Debug)]
pub struct Apertures {
    /// The base of LDS.
    pub shared: u64,
    /// The base of scratch.
    pub private: u64,
}

/// The fields of an AQL kernel dispatch packet, and where it came from.
#[derive(Clone, Copy, Debug)]
pub struct Launch {
    /// The address of the kernel descriptor.
    pub kernel_object: u64,
    /// The address of the arguments.
    pub kernarg_address: u64,
    /// The device address of the packet, which must stay intact until the dispatch ends.
    pub packet_address: u64,
    /// The device address of the `amd_queue_t`.
    pub queue_address: u64,
    /// The packet's index in its queue.
    pub dispatch_id: u64,
    /// The grid in work-items. The last group of each dimension may be partial.
    pub grid_size: [u32; 3],
    /// The size of a whole group.
    pub workgroup_size: [u16; 3],
    /// Bytes of LDS for each group, static and dynamic together.
    pub group_segment_size: u32,
    /// Bytes of scratch for each work-item.
    pub private_segment_size: u32,
    /// The process's apertures.
    pub apertures: Apertures,
}

/// How far a dispatch has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// Every wave has ended.
    Finished,
    /// The budget is spent.
    Paused,
}

/// A kernel dispatch in progress. It is `Send`, and holds no host pointer between runs.
///
/// Decoded instructions belong to the dispatch, so memory can be reused for other code between
/// two dispatches.
pub struct Dispatch {
    launch: Launch,
    kernel: Option<Kernel>,
    /// The first group that has not started.
    next: Option<[u32; 3]>,
    /// The groups that have started. The one in front is running.
    resident: VecDeque<Group>,
    /// What is left of the running group's turn.
    turn: u64,
    fault: Option<Fault>,
}

impl Dispatch {
    /// A dispatch that has not started. The first run reads the descriptor and checks `launch`.
    pub fn new(launch: Launch) -> Self {
        let resident = VecDeque::new();
        Self { launch, kernel: None, next: Some([0; 3]), resident, turn: 0, fault: None }
    }

    /// Runs at most `budget` wave instructions; 100,000 take a few milliseconds. After a fault,
    /// every run returns that fault.
    pub fn run(&mut self, memory: &mut dyn Memory, budget: u64) -> Result<Progress, Fault> {
        if let Some(fault) = &self.fault {
            return Err(fault.clone());
        }
        let progress = self.advance(&mut Bus::new(memory), budget);
        progress.inspect_err(|fault| self.fault = Some(fault.clone()))
    }

    fn advance(&mut self, bus: &mut Bus, mut budget: u64) -> Result<Progress, Fault> {
        let pc = self.launch.kernel_object;
        let kernel = match &mut self.kernel {
            Some(kernel) => kernel,
            unread => match Kernel::read(self.launch, bus) {
                Ok(kernel) => unread.insert(kernel),
                Err(cause) => return Err(Fault { cause, pc, group: [0; 3], wave: 0 }),
            },
        };
        // A group that has ended, kept for its allocations.
        let mut spare = None;
        loop {
            if self.turn == 0 {
                self.turn = TURN;
                if let Some(index) = self.next.filter(|_| self.resident.len() < RESIDENT_GROUPS) {
                    let mut group: Group = spare.take().unwrap_or_default();
                    group.start(kernel, index);
                    self.resident.push_back(group);
                    self.next = self.launch.group_after(index);
                }
            }
            let Some(group) = self.resident.front_mut() else { return Ok(Progress::Finished) };
            if budget == 0 {
                return Ok(Progress::Paused);
            }
            let spent = group.run(kernel, bus, budget.min(self.turn))?;
            budget -= spent;
            self.turn -= spent;
            if group.has_ended() {
                spare = self.resident.pop_front();
                self.turn = 0;
            } else if self.turn == 0 {
                self.resident.rotate_left(1);
            }
        }
    }
}

impl Launch {
    fn group_after(&self, mut index: [u32; 3]) -> Option<[u32; 3]> {
        for axis in 0..3 {
            index[axis] += 1;
            if index[axis] < self.grid_size[axis].div_ceil(self.workgroup_size[axis].into()) {
                return Some(index);
            }
            index[axis] = 0;
        }
        None
    }
}

//! A launch in progress: which blocks are resident, and whose turn it is.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::block::Block;
use crate::code::Entry;
use crate::link::shared::MAX_SHARED_BYTES;
use crate::{Error, Fault, Instance, Kernel, Memory};

/// How many blocks of an ordinary launch take turns. Blocks start out of order within each run of
/// this many, so one that waits for an earlier block, as scans and reductions do, still finishes.
const RESIDENT_BLOCKS: u64 = 8;
const BLOCK_SHUFFLE: u64 = 5;
const MAX_BLOCK_THREADS: u64 = 1024;

/// What to run.
#[derive(Clone, Debug)]
pub struct Launch {
    /// An index into [`Program::kernels`](crate::Program::kernels).
    pub kernel: usize,
    /// The number of blocks in each dimension.
    pub grid: [u32; 3],
    /// The number of threads of a block in each dimension.
    pub block: [u32; 3],
    /// The size of the `.extern .shared` array.
    pub dynamic_shared_bytes: u32,
    /// At least [`Kernel::parameter_bytes`](crate::Kernel::parameter_bytes) bytes.
    pub parameters: Vec<u8>,
    /// Whether all blocks must make progress together.
    pub cooperative: bool,
}

/// Where a grid stands after a slice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// Every thread has exited.
    Done,
    /// The budget ran out first.
    Running,
}

/// What all threads of a grid share.
pub(crate) struct Common {
    pub instance: Arc<Instance>,
    pub launch: Launch,
    pub workspace: Vec<u8>,
    pub output: Vec<u8>,
    /// Instructions run so far, plus nanoseconds slept.
    pub clock: u64,
}

impl Common {
    pub fn entry(&self) -> &Entry {
        &self.instance.program().code.entries[self.launch.kernel]
    }

    pub fn kernel(&self) -> &Kernel {
        &self.instance.program().kernels[self.launch.kernel]
    }
}

/// A launch in progress.
pub struct Grid {
    common: Common,
    blocks: u64,
    /// How far the shuffled sequence of blocks has been started.
    started: u64,
    resident: VecDeque<Block>,
    fault: Option<Fault>,
}

impl Grid {
    /// Prepares a launch. A shape that is empty or that the kernel forbids is an error.
    pub fn new(instance: Arc<Instance>, mut launch: Launch) -> Result<Self, Error> {
        let kernel = instance.program().kernels.get(launch.kernel);
        let kernel =
            kernel.ok_or_else(|| Error(format!("there is no kernel {}", launch.kernel)))?;
        check(kernel, &launch)
            .map_err(|cause| Error(format!("cannot launch {}: {cause}", kernel.name)))?;
        launch.parameters.truncate(kernel.parameter_bytes);
        // `grid_workspace` in cooperative_groups/details/driver_abi.h: a size and a counter.
        let workspace = if launch.cooperative { vec![8, 0, 0, 0, 0, 0, 0, 0] } else { Vec::new() };
        let blocks = volume(launch.grid);
        let common = Common { instance, launch, workspace, output: Vec::new(), clock: 0 };
        Ok(Self { common, blocks, started: 0, resident: VecDeque::new(), fault: None })
    }

    /// Runs about `budget` instructions. After a fault, every call returns that fault.
    ///
    /// How a run is cut into slices does not change the order in which its threads run.
    pub fn run(&mut self, memory: &mut dyn Memory, mut budget: u64) -> Result<Progress, Fault> {
        if let Some(fault) = &self.fault {
            return Err(fault.clone());
        }
        let program = Arc::clone(self.common.instance.program());
        loop {
            self.start_blocks();
            let Some(block) = self.resident.front_mut() else { return Ok(Progress::Done) };
            match block.run_round(&program.code, &mut self.common, memory, &mut budget) {
                Err(fault) => return Err(self.fault.insert(*fault).clone()),
                Ok(Progress::Running) => return Ok(Progress::Running),
                Ok(Progress::Done) if block.has_exited() => _ = self.resident.pop_front(),
                Ok(Progress::Done) => self.resident.rotate_left(1),
            }
        }
    }

    /// What the kernel has printed since the last call.
    pub fn take_output(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.common.output)
    }

    fn start_blocks(&mut self) {
        let limit = if self.common.launch.cooperative { self.blocks } else { RESIDENT_BLOCKS };
        while (self.resident.len() as u64) < limit
            && self.started < self.blocks.next_multiple_of(RESIDENT_BLOCKS)
        {
            let index = self.started ^ BLOCK_SHUFFLE;
            self.started += 1;
            if index < self.blocks {
                let position = coordinates(index, self.common.launch.grid);
                self.resident.push_back(Block::new(position, &self.common));
            }
        }
    }
}

fn check(kernel: &Kernel, launch: &Launch) -> Result<(), String> {
    let Launch { grid, block, dynamic_shared_bytes, .. } = *launch;
    let max_threads = kernel.max_threads.map_or(u64::MAX, volume).min(MAX_BLOCK_THREADS);
    if !(1..1 << 63).contains(&volume(grid)) {
        Err(format!("the grid {grid:?} is empty or too large"))
    } else if !(1..=max_threads).contains(&volume(block)) {
        Err(format!("the block {block:?} does not have between 1 and {max_threads} threads"))
    } else if let Some(required) = kernel.required_threads.filter(|required| *required != block) {
        Err(format!("the block is {block:?}, but it requires {required:?}"))
    } else if launch.parameters.len() < kernel.parameter_bytes {
        let (given, wanted) = (launch.parameters.len(), kernel.parameter_bytes);
        Err(format!("it takes {wanted} bytes of parameters, not {given}"))
    } else if u64::from(dynamic_shared_bytes) > MAX_SHARED_BYTES {
        Err(format!("{dynamic_shared_bytes} bytes of shared memory are too many"))
    } else {
        Ok(())
    }
}

pub(crate) fn volume(extents: [u32; 3]) -> u64 {
    extents.into_iter().fold(1, |volume, extent| volume.saturating_mul(extent.into()))
}

/// The position with this linear index, in which x varies fastest.
pub(crate) fn coordinates(index: u64, extents: [u32; 3]) -> [u32; 3] {
    let [x, y, _] = extents.map(u64::from);
    [index % x, index / x % y, index / x / y].map(|coordinate| coordinate as u32)
}

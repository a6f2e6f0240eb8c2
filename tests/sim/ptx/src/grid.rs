//! A launch in progress.

use std::sync::Arc;

use crate::{Error, Fault, Instance, Memory};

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

/// A launch in progress.
pub struct Grid {}

impl Grid {
    /// Prepares a launch. A shape that is empty or that the kernel forbids is an error.
    pub fn new(_instance: Arc<Instance>, _launch: Launch) -> Result<Self, Error> {
        Err(Error("the interpreter is not written yet".into()))
    }

    /// Runs about `budget` instructions. After a fault, every call returns that fault.
    pub fn run(&mut self, _memory: &mut dyn Memory, _budget: u64) -> Result<Progress, Fault> {
        Ok(Progress::Done)
    }

    /// What the kernel has printed since the last call.
    pub fn take_output(&mut self) -> Vec<u8> {
        Vec::new()
    }
}

//! One thread's state, and the machine that its instructions act on.

use crate::code::{Base, Function, Register, Slot, Source};
use crate::error::Raised;
use crate::grid::Common;
use crate::isa::{barrier, collective, transfer, warp};
use crate::memory::{FIRST_ADDRESS, MAX_LOCAL_BYTES};
use crate::{FaultKind, Memory};

/// What fills registers and memory that nothing has written.
pub const JUNK: u64 = 0xdbdb_dbdb_dbdb_dbdb;

pub const WARP_SIZE: usize = 32;

#[derive(Clone, Copy)]
pub enum State {
    Running,
    /// It gives up the rest of its turn.
    Yielding,
    /// It waits for other lanes of its warp.
    InWarp(warp::Request),
    /// It has made its [offer](Thread::offer), and waits for those of all its warp.
    Offering,
    /// It waits for the rest of its warp to reach a barrier.
    Arriving(barrier::Request),
    /// Its warp has arrived at a barrier, and waits for others.
    Parked(barrier::Request),
    Exited,
}

/// Where the registers and variables of one call begin.
#[derive(Clone, Copy, Default)]
pub struct Frame {
    pub function: usize,
    pub registers: usize,
    pub local: usize,
}

/// What a return restores.
pub struct Caller {
    pub frame: Frame,
    pub next: usize,
    pub local_bytes: usize,
    pub results: std::sync::Arc<[Slot]>,
}

pub struct Thread {
    /// Its linear index in its block.
    pub index: u32,
    pub state: State,
    /// The index of its next instruction.
    pub next: usize,
    pub carry: bool,
    pub in_system_call: bool,
    pub frame: Frame,
    pub callers: Vec<Caller>,
    /// The registers of all its frames. Bits above a register's width mean nothing.
    pub registers: Vec<u64>,
    pub local: Vec<u8>,
    pub offer: Option<collective::Offer>,
    pub copies: transfer::Copies,
}

impl Thread {
    pub fn new(index: u32, function: usize, kernel: &Function) -> Self {
        Self {
            index,
            state: State::Running,
            next: kernel.start,
            carry: false,
            in_system_call: false,
            frame: Frame { function, ..Frame::default() },
            callers: Vec::new(),
            registers: vec![JUNK; kernel.registers],
            local: vec![JUNK as u8; kernel.frame_bytes],
            offer: None,
            copies: transfer::Copies::default(),
        }
    }

    pub fn lane(&self) -> u32 {
        self.index % WARP_SIZE as u32
    }

    pub fn has_exited(&self) -> bool {
        matches!(self.state, State::Exited)
    }

    #[inline]
    pub fn register(&self, register: Register) -> u64 {
        self.registers[self.frame.registers + register.0 as usize]
    }

    #[inline]
    pub fn set(&mut self, register: Register, value: u64) {
        self.registers[self.frame.registers + register.0 as usize] = value;
    }

    /// Grows local memory by `size` bytes of junk, and returns their offset.
    pub fn push_local(&mut self, size: usize, align: usize) -> Result<usize, Raised> {
        let offset = self.local.len().next_multiple_of(align);
        if offset.saturating_add(size) > MAX_LOCAL_BYTES {
            return Err(FaultKind::IllegalAddress.raise("stack overflow"));
        }
        self.local.resize(offset + size, JUNK as u8);
        Ok(offset)
    }
}

/// Everything that one thread can see while it runs.
pub struct Machine<'a> {
    pub thread: &'a mut Thread,
    pub block: [u32; 3],
    pub shared: &'a mut [u8],
    pub reserved: &'a mut [u8],
    pub grid: &'a mut Common,
    pub memory: &'a mut dyn Memory,
}

impl Machine<'_> {
    #[inline]
    pub fn get(&self, source: &Source) -> u64 {
        match source {
            Source::Register(register) => self.thread.register(*register),
            Source::Constant(value) => *value,
            _ => self.compute(source),
        }
    }

    #[inline(never)]
    fn compute(&self, source: &Source) -> u64 {
        match *source {
            Source::Register(_) | Source::Constant(_) => self.get(source),
            Source::Not(register) => !self.thread.register(register),
            Source::Special(special) => special.read(self),
            Source::Address(base, offset) => match base {
                Base::Target(target) => self.grid.instance.address(target),
                Base::Shared(index) => {
                    FIRST_ADDRESS + u64::from(self.grid.entry().shared_offsets[index])
                }
                Base::Frame => FIRST_ADDRESS + self.thread.frame.local as u64,
            }
            .wrapping_add_signed(offset),
        }
    }

    #[inline]
    pub fn holds(&self, predicate: &Source) -> bool {
        self.get(predicate) & 1 != 0
    }

    #[inline]
    pub fn set(&mut self, register: Register, value: u64) {
        self.thread.set(register, value);
    }
}

//! The state of one wave, and what its instructions can reach.

use std::iter;

use crate::Launch;
use crate::memory::Bus;
use crate::vector::Workspace;

pub(crate) const LANES: usize = 64;

/// One vector register.
pub(crate) type Row = [u32; LANES];

/// What storage holds before it is written. Two of these are not a valid address.
pub(crate) const JUNK: u32 = u32::from_le_bytes([JUNK_BYTE; 4]);
pub(crate) const JUNK_BYTE: u8 = 0xdb;

// The special registers, by their numbers as scalar operands.
pub(crate) const FLAT_SCRATCH: usize = 102;
pub(crate) const VCC: usize = 106;
pub(crate) const M0: usize = 124;
pub(crate) const EXEC: usize = 126;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum State {
    Running,
    AtBarrier,
    Ended,
}

#[derive(Clone)]
pub(crate) struct Wave {
    /// The scalar registers, special ones included.
    pub s: [u32; 128],
    /// The vector registers, followed by the accumulation registers.
    pub v: Vec<Row>,
    pub scc: bool,
    /// The address of the next instruction.
    pub pc: u64,
    pub state: State,
    /// The MODE register, whose low byte controls rounding and denormals.
    pub mode: u32,
    /// Whether M0 displaces vector registers, as it does after `s_set_gpr_idx_on`.
    pub indexing: bool,
    /// While it waits at a grid barrier, how often that had opened when it came.
    pub arrived: Option<u64>,
    /// Each lane's private memory, as far as it has been touched.
    pub scratch: Vec<Vec<u8>>,
}

impl Wave {
    pub const ENDED: Self = Self {
        s: [JUNK; 128],
        v: Vec::new(),
        scc: true,
        pc: 0,
        state: State::Ended,
        mode: 0,
        indexing: false,
        arrived: None,
        scratch: Vec::new(),
    };

    pub fn pair(&self, first: usize) -> u64 {
        join(self.s[first], self.s[first + 1])
    }

    pub fn set_pair(&mut self, first: usize, value: u64) {
        self.s[first] = value as u32;
        self.s[first + 1] = (value >> 32) as u32;
    }

    pub fn exec(&self) -> u64 {
        self.pair(EXEC)
    }

    /// Writes the active lanes of a vector register.
    pub fn set_row(&mut self, register: usize, active: u64, values: &Row) {
        let row = &mut self.v[register];
        if active == u64::MAX {
            *row = *values;
        } else {
            lanes(active).for_each(|lane| row[lane] = values[lane]);
        }
    }
}

/// Everything outside the wave that an instruction uses.
pub(crate) struct Surroundings<'a, 'm> {
    pub bus: &'a mut Bus<'m>,
    pub lds: &'a mut [u8],
    pub launch: &'a Launch,
    pub workspace: &'a mut Workspace,
}

/// The lanes whose bits are set.
pub(crate) fn lanes(mut mask: u64) -> impl Iterator<Item = usize> {
    iter::from_fn(move || {
        (mask != 0).then(|| {
            let lane = mask.trailing_zeros() as usize;
            mask &= mask - 1;
            lane
        })
    })
}

pub(crate) fn join(low: u32, high: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

/// A mask of the lowest `count` bits, or of all 64 if `count` is larger.
pub(crate) fn ones(count: u32) -> u64 {
    1u64.checked_shl(count).map_or(u64::MAX, |bit| bit - 1)
}

/// The `width` bits of `word` from bit `first` up.
pub(crate) fn field(word: u32, first: u32, width: u32) -> u32 {
    word >> first & ones(width) as u32
}

/// The lowest `width` bits of `value` as a signed number.
pub(crate) fn sign_extend(value: u64, width: u32) -> i64 {
    if width == 0 { 0 } else { (value << (64 - width)) as i64 >> (64 - width) }
}

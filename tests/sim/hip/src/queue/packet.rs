//! AQL packets, as `hsa.h` and `hsa_ext_amd.h` lay them out.

use std::sync::atomic::Ordering::SeqCst;

use krec_sim_gfx::{Access, Cause, Launch};

use super::signal::Signal;
use crate::memory::{APERTURES, View};

pub const SIZE: u64 = 64;

const VENDOR: u8 = 0;
pub const INVALID: u8 = 1;
const DISPATCH: u8 = 2;
const BARRIER_AND: u8 = 3;
const BARRIER_OR: u8 = 5;

const VENDOR_PM4: u8 = 1;
const VENDOR_BARRIER_VALUE: u8 = 2;

pub struct Packet {
    pub address: u64,
    words: [u64; 8],
}

impl Packet {
    /// The packet in a slot. The host claims the slot first, and stores the header last.
    pub fn read(view: &View, address: u64) -> Result<Option<Self>, Cause> {
        let mut words = [0; 8];
        for (word, address) in words.iter_mut().zip((address..).step_by(8)) {
            *word = view.word(address, Access::Read)?.load(SeqCst);
        }
        Ok((words[0] as u8 != INVALID).then_some(Self { address, words }))
    }

    pub fn completion(&self) -> Option<Signal> {
        Signal::new(self.words[7])
    }

    /// Whether all that the packet waits for has happened.
    pub fn is_ready(&self, view: &View) -> Result<bool, Cause> {
        let [header, signal, value, mask, condition, ..] = self.words;
        let dependencies = || {
            let signals = self.words[1..6].iter().filter_map(|&handle| Signal::new(handle));
            signals.map(|signal| signal.value(view)).collect::<Result<Vec<_>, _>>()
        };
        match (header as u8, (header >> 16) as u8) {
            // ROCr's PM4 commands flush caches, and there are none.
            (DISPATCH, _) | (VENDOR, VENDOR_PM4) => Ok(true),
            (BARRIER_AND, _) => Ok(dependencies()?.iter().all(|&value| value == 0)),
            (BARRIER_OR, _) => Ok(dependencies()?.contains(&0)),
            (VENDOR, VENDOR_BARRIER_VALUE) if (condition as u32) < 4 => {
                let Some(signal) = Signal::new(signal) else { return Ok(true) };
                let (have, want) = (signal.value(view)? & mask.cast_signed(), value.cast_signed());
                Ok([have == want, have != want, have < want, have >= want]
                    [condition as u32 as usize])
            }
            _ => Err(Cause::InvalidDispatch(format!("unknown packet {header:#018x}"))),
        }
    }

    /// What a kernel dispatch packet asks for.
    pub fn launch(&self, queue_address: u64, dispatch_id: u64) -> Option<Launch> {
        let [first, second, grid_yz, segments, kernel_object, kernarg_address, ..] = self.words;
        (first as u8 == DISPATCH).then_some(Launch {
            kernel_object,
            kernarg_address,
            packet_address: self.address,
            queue_address,
            dispatch_id,
            grid_size: [(second >> 32) as u32, grid_yz as u32, (grid_yz >> 32) as u32],
            workgroup_size: [(first >> 32) as u16, (first >> 48) as u16, second as u16],
            private_segment_size: segments as u32,
            group_segment_size: (segments >> 32) as u32,
            apertures: APERTURES,
        })
    }
}

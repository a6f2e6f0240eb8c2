//! HSA signals in memory, as `amd_hsa_signal.h` lays them out.

use std::sync::atomic::Ordering::SeqCst;

use krec_sim_gfx::{Access, Cause};

use crate::memory::View;
use crate::{event, process};

const VALUE: u64 = 8;
const MAILBOX: u64 = 16;
const EVENT_ID: u64 = 24;
const START: u64 = 32;
const END: u64 = 40;

/// The address of a signal.
#[derive(Clone, Copy)]
pub struct Signal(u64);

impl Signal {
    pub fn new(handle: u64) -> Option<Self> {
        (handle != 0).then_some(Self(handle))
    }

    fn field(self, view: &View, offset: u64) -> Result<u64, Cause> {
        Ok(view.word(self.0.wrapping_add(offset), Access::Read)?.load(SeqCst))
    }

    pub fn value(self, view: &View) -> Result<i64, Cause> {
        self.field(view, VALUE).map(u64::cast_signed)
    }

    /// Marks the end of a packet that began at `start`.
    pub fn complete(self, view: &View, start: u64) -> Result<(), Cause> {
        for (offset, time) in [(START, start), (END, process::clock())] {
            view.word(self.0.wrapping_add(offset), Access::Write)?.store(time, SeqCst);
        }
        self.change(view, |value| value.wrapping_sub(1))
    }

    /// Changes the value, and wakes whoever sleeps on it.
    pub fn change(self, view: &View, change: impl Fn(u64) -> u64) -> Result<(), Cause> {
        // Once the value has changed, the host may reuse the signal.
        let (mailbox, event_id) = (self.field(view, MAILBOX)?, self.field(view, EVENT_ID)?);
        let value = view.word(self.0.wrapping_add(VALUE), Access::Write)?;
        _ = value.fetch_update(SeqCst, SeqCst, |value| Some(change(value)));
        if mailbox != 0 {
            event::interrupt(event_id as u32);
        }
        Ok(())
    }
}

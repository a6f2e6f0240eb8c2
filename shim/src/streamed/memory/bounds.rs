//! Copies and fills that leave their buffer. A driver refuses those, but sees only the arena's
//! mappings, which reach further.

use krec_capture::{Address, Size};

use crate::hook::{Call, Status};
use crate::recorder::Place;
use crate::streamed::{State, Vendor, between_captures};

impl<V: Vendor> State<V> {
    /// The driver's refusal, if `size` bytes at one of `ends` are not all in one arena buffer.
    pub fn refuse_overrun(&self, ends: &[u64], size: usize) -> Option<Status> {
        let overruns = |&end: &u64| match self.recorder.memory.locate(Address(end)) {
            Place::Driver => false,
            Place::Arena(buffer) => Size(size as u64) > buffer.range.end() - Address(end),
            Place::Vacant => size > 0,
        };
        // A refusal that is forced from the driver could spoil a stream capture.
        let is_refused = ends.iter().any(overruns) && self.graphs.check_none().is_ok();
        is_refused.then(|| self.driver.refuse_address())
    }
}

pub unsafe fn copy<V: Vendor>(call: &Call<V>, to: u64, from: u64, size: usize) -> Status {
    between_captures(call, |state| {
        state.refuse_overrun(&[to, from], size).unwrap_or_else(|| call.forward())
    })
}

/// For a fill of `count` elements of `width` bytes.
pub unsafe fn fill<V: Vendor>(call: &Call<V>, to: u64, count: usize, width: usize) -> Status {
    between_captures(call, |state| {
        state.refuse_overrun(&[to], count.saturating_mul(width)).unwrap_or_else(|| call.forward())
    })
}

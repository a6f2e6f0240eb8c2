//! Global wave sync, which is the barrier across a cooperative grid.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use crate::Cause;
use crate::decode::{Decoded, Encoding, Step, fallible, lacking};
use crate::wave::{LANES, M0, field};

struct Barrier {
    /// How many more waves must wait before one opens it.
    missing: u32,
    openings: u64,
}

/// By queue and resource. They outlive a dispatch, since the runtime sets one up with a kernel of
/// its own just before each cooperative launch.
static BARRIERS: Mutex<BTreeMap<(u64, u32), Barrier>> = Mutex::new(BTreeMap::new());

pub(super) fn decode(encoding: &Encoding) -> Decoded<Step> {
    let initialises = match encoding.name {
        "gws_init" => true,
        "gws_barrier" => false,
        _ => return lacking(),
    };
    let data = encoding.vector_or_accumulator(encoding.bit(25), encoding.bits(32, 8), 1)?;
    let offset = encoding.bits(0, 16);
    fallible(move |wave, surroundings| {
        let key = (surroundings.launch.queue_address, (field(wave.s[M0], 16, 6) + offset) % 64);
        let count = wave.v[data][wave.exec().trailing_zeros() as usize % LANES];
        let mut barriers = BARRIERS.lock().unwrap_or_else(PoisonError::into_inner);
        if initialises {
            barriers.insert(key, Barrier { missing: count, openings: 0 });
            return Ok(());
        }
        let Some(barrier) = barriers.get_mut(&key) else {
            return Err(Cause::InvalidDispatch(
                "a grid barrier outside a cooperative launch".into(),
            ));
        };
        wave.arrived = match wave.arrived {
            Some(openings) => (openings == barrier.openings).then_some(openings),
            None if barrier.missing == 0 => {
                *barrier = Barrier { missing: count, openings: barrier.openings + 1 };
                None
            }
            None => {
                barrier.missing -= 1;
                Some(barrier.openings)
            }
        };
        if wave.arrived.is_some() {
            // It waits by running this instruction again.
            wave.pc -= 8;
        }
        Ok(())
    })
}

//! Calls that work under the shim as they do without it, and that krec does not follow. Each gets a
//! warning at its first use, and one that can leave a capture incomplete says so in every later
//! one.

use super::{Vendor, between_captures};
use crate::hook::{Call, Status};

fn warn<V: Vendor>(call: &Call<V>, consequence: &str, caveat: Option<&'static str>) -> Status {
    between_captures(call, |state| {
        state.recorder.ledger.unhandled(call.name, consequence);
        call.then(|| caveat.into_iter().for_each(|caveat| state.recorder.ledger.add_caveat(caveat)))
    })
}

pub fn graph_launch<V: Vendor>(call: &Call<V>) -> Status {
    warn(call, "the kernels of a graph are neither captured nor counted", None)
}

pub fn old_launch<V: Vendor>(call: &Call<V>) -> Status {
    warn(call, "its kernels are neither captured nor counted", None)
}

pub fn memory<V: Vendor>(call: &Call<V>) -> Status {
    let caveat = "the program has memory that krec does not track; only a piece that an argument \
                  points into is captured";
    warn(call, "its memory is captured only where an argument points into it", Some(caveat))
}

pub fn texture<V: Vendor>(call: &Call<V>) -> Status {
    let caveat = "the program has arrays, textures or surfaces, which replay does not recreate";
    warn(call, "a kernel that uses arrays, textures or surfaces will not replay", Some(caveat))
}

pub fn tensor_map<V: Vendor>(call: &Call<V>) -> Status {
    let caveat = "the program has tensor maps; replay passes their bytes as they were recorded";
    warn(call, "a kernel that uses a tensor map may not replay", Some(caveat))
}

pub fn context<V: Vendor>(call: &Call<V>) -> Status {
    let caveat = "the program has a context that krec does not follow, and whose work may not have \
                  been waited for";
    warn(call, "krec does not follow this context's streams or its end", Some(caveat))
}

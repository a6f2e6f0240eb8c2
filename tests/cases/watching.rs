//! `KREC_ON`: keeping only the launch that misbehaves.

use krec_capture::element::ElementType;
use krec_capture::{NonFinite, Size, Unwanted};

use crate::prelude::*;

#[apply(on_every_vendor)]
fn the_500th_launch_writes_out_of_bounds_and_is_the_only_capture(lab: &Lab) {
    let recording = lab.record_any("watch fault", "KREC_ON=fault");
    let descriptor = recording.holds_launches(&[499]).only();
    assert_eq!((descriptor.status, descriptor.symptom), (Status::Faulted, Some(Symptom::Fault)));
    assert_eq!(recording.replay("", 4).only().reproduced, Some(true));
}

#[apply(on_every_vendor)]
fn the_500th_launch_makes_a_nan_among_stale_ones_and_is_the_only_capture(lab: &Lab) {
    let recording = lab.record("watch nan", "KREC_ON=nan:f32");
    let descriptor = recording.holds_launches(&[499]).only();
    assert_eq!((descriptor.status, descriptor.symptom), (Status::Complete, Some(Symptom::Nan)));
    let (buffer, out) = first_pointer(&descriptor);
    let (value, dtype, offset) = (Unwanted::Nan, ElementType::F32, Size(out as u64 + 4 * 77));
    assert_eq!(descriptor.non_finite, Some(NonFinite { value, dtype, count: 1, buffer, offset }));
}

//! Buffer ids, and what a pointer argument is said to point to.

use std::collections::HashSet;

use crate::prelude::*;

#[apply(on_every_vendor)]
fn each_threads_copy_of_one_variable_has_its_own_id(lab: &Lab) {
    let recording = lab.record("memory thread-copies", "KREC_COUNT=all");
    recording.holds_launches(&[0, 1, 2, 3]);
    let ids: HashSet<_> =
        recording.descriptors::<4>().iter().map(|one| pointee(one, 0).id).collect();
    assert_eq!(ids.len(), 4);
    for launch in 0..4 {
        recording.gives_line(&format!("--launch {launch}"), 7, 1);
    }
}

#[apply(on_every_vendor)]
fn an_address_allocated_again_has_a_new_id(lab: &Lab) {
    // On HIP the arena lets a freed mapping's addresses rest, so only the runtime repeats those.
    let for_large = if lab.vendor() == Vendor::Hip { "off" } else { "auto" };
    for (bytes, arena) in [(BYTES, "auto"), (3 * MIB, for_large)] {
        let settings = format!("KREC_COUNT=all KREC_ARENA={arena}");
        // The arena must repeat the address. The runtime usually does, but need not.
        let tries = if arena == "off" || !lab.vendor().has_arena() { 10 } else { 1 };
        let recording = (0..tries)
            .map(|_| lab.record(&format!("memory again {bytes}"), &settings))
            .find(|recording| recording.run.note("first") == recording.run.note("second"))
            .expect("the address is given out again");
        let [first, second] = recording.descriptors().map(|one| pointee(&one, 0).clone());
        assert_eq!((first.address, first.size.0), (second.address, bytes));
        assert_eq!(second.address.0, recording.run.note("second"));
        assert_ne!(first.id, second.id);
        recording.verifies("");
    }
}

#[apply(on_every_vendor)]
fn an_interior_pointer_is_stored_as_its_bytes_and_as_an_offset(lab: &Lab) {
    let recording = lab.record("pointers interior", "");
    let descriptor = recording.only();
    let buffer = pointee(&descriptor, 1).id;
    assert_eq!(pointer_in(&descriptor, 1), Target::Inside { buffer, offset: 4096 });
    assert_eq!(descriptor.arguments[1].bytes, recording.run.note("pointer").to_le_bytes());
    recording.verifies("--relocate");
}

#[apply(on_every_vendor)]
fn an_unknown_pointer_is_marked_and_left_alone(lab: &Lab) {
    let recording = lab.record("pointers unknown", "");
    let descriptor = recording.only();
    assert_eq!(pointer_in(&descriptor, 1), Target::Unknown);
    let replay = recording.verifies("--relocate --save-output");
    let kept = replay.only().saved(pointee(&descriptor, 0).id)[0];
    assert_eq!(kept.cast_unsigned(), recording.run.note("pointer"));
}

#[apply(on_every_vendor)]
fn a_pointer_into_a_freed_buffer_is_marked(lab: &Lab) {
    let recording = lab.record("pointers freed", "");
    let target = pointer_in(&recording.only(), 1);
    assert!(matches!(target, Target::Freed { offset: 0x10_0000, .. }), "{target:?}");
    recording.verifies("");
}

#[apply(on_every_vendor)]
fn an_integer_argument_is_no_pointer(lab: &Lab) {
    let descriptor = lab.record("shapes in-place", "").only();
    let arguments = descriptor.arguments[1..].iter();
    let values: Vec<_> = arguments.map(|one| (&one.bytes[..], one.pointers.len())).collect();
    assert_eq!(values, [(&7_i64.to_le_bytes()[..], 0), (&1000_u32.to_le_bytes()[..], 0)]);
}

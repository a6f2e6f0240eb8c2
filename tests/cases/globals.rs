//! Module variables, which the loader puts at a new address in every process.

use crate::prelude::*;

#[apply(on_every_vendor)]
fn constant_and_device_variables_are_restored(lab: &Lab) {
    let recording = lab.record("globals values", "");
    let names: Vec<_> = recording.only().globals.into_iter().map(|global| global.name).collect();
    assert!(names.contains(&"coefficients".into()) && names.contains(&"bias".into()), "{names:?}");
    recording.gives_line("", 42, 3);
}

#[apply(on_every_vendor)]
fn a_global_starts_each_repetition_from_the_prologue(lab: &Lab) {
    lab.record("globals counter", "").verifies("--repetitions 3");
}

#[apply(on_every_vendor)]
fn a_mismatch_in_a_global_names_it(lab: &Lab) {
    let recording = lab.record("globals counter", "");
    let replay = recording.replay("--verify --grid 1", 1);
    let mismatch = replay.only().mismatch();
    assert_eq!((mismatch.global.as_deref(), mismatch.argument), (Some("threads_seen"), None));
    assert_eq!((mismatch.offset, mismatch.bytes), (0, 1));
    assert_eq!(recording.only().global(mismatch.buffer).unwrap().name, "threads_seen");
    recording.krec("replay --verify --grid 1").exits(1).shows(&["threads_seen"]);
}

#[apply(on_every_vendor)]
fn globals_that_point_at_globals_and_buffers_are_relocated(lab: &Lab) {
    let recording = lab.record("globals pointers", "");
    let array = recording.only().buffers[0].id;
    recording.verifies("--save-output").only().saved_line(array, 0, 4320, 1);
    let moved = recording.verifies("--save-output --relocate");
    moved.only().saved_line(array, 0, 4320, 1);
    assert!(moved.only().relocated_pointers >= 1);
}

#[apply(on_every_vendor)]
fn a_pointer_that_the_kernel_stores_in_a_global_verifies(lab: &Lab) {
    let recording = lab.record("globals advance", "");
    recording.verifies("--repetitions 2");
    recording.verifies("--relocate");
}

#[apply(on_every_vendor)]
fn a_table_of_function_pointers_keeps_the_loaders_values(lab: &Lab) {
    let recording = lab.record("globals function-table", "");
    recording.gives_line("", -1, -1);
    recording.gives_line("--relocate", -1, -1);
}

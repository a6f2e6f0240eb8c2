//! Kernels that print, assert, allocate or call through pointers, on CUDA and HIP.

use crate::every_memory::warns_of;
use crate::prelude::*;

#[apply(on_cuda_and_hip)]
fn a_kernel_prints_once_when_recorded_and_on_stderr_at_replay(lab: &Lab) {
    const LINE: &str = "element 999 is 1998";
    let recording = lab.record("services print", "");
    assert_eq!(recording.run.stdout, format!("{LINE}\n"));
    assert!(!warns_of(&recording.only(), "heap"), "{:?}", recording.only().warnings);
    let replay = recording.verifies("--repetitions 2");
    assert_eq!(replay.run.lines_with(&[LINE]).len(), 2, "{}", replay.run);
    assert!(!replay.run.stdout.contains(LINE));
}

#[apply(on_cuda_and_hip)]
fn a_failed_assert_is_captured_as_a_fault_that_replay_reproduces(lab: &Lab) {
    let recording = lab.record_any("services assert", "");
    assert_eq!(recording.only().symptom, Some(Symptom::Fault));
    assert_eq!(recording.run.lines_with(&["== expected"]).len(), 1, "{}", recording.run);
    let replay = recording.replay("", 4);
    assert_eq!(replay.only().reproduced, Some(true));
    replay.run.says(&["== expected"]);
}

#[apply(on_cuda_and_hip)]
fn the_device_heap_is_warned_of_where_a_launch_can_reach_it(lab: &Lab) {
    let recording = lab.record("services heap", "");
    let [borrow, keep, add_kept, increase] = recording.descriptors();
    assert!(warns_of(&borrow, "malloc") && warns_of(&keep, "malloc"), "{:?}", borrow.warnings);
    assert!(warns_of(&add_kept, "points into the device heap"), "{:?}", add_kept.warnings);
    assert!(!warns_of(&increase, "heap"), "{:?}", increase.warnings);
    let replay = recording.replay("--kernel borrow --save-output", 0);
    assert_eq!(replay.only().saved(pointee(&borrow, 0).id)[..2], [5, 1]);
    // HIP's older compilers keep the heap's own tables in a global, which differs in every run.
    if lab.vendor().name() == "cuda" {
        recording.verifies("--kernel borrow");
    }
}

#[apply(on_cuda_and_hip)]
fn a_function_pointer_is_relocated_if_the_loader_wrote_it_and_else_warned_of(lab: &Lab) {
    let recording = lab.record("services functions", "KREC_KERNEL=call_both");
    let [loaders, stored] = recording.descriptors();
    assert!(!warns_of(&loaders, "calls through pointers"), "{:?}", loaders.warnings);
    assert!(warns_of(&stored, "calls through pointers"), "{:?}", stored.warnings);
    recording.gives_line("--launch 0", 9, 9);
}

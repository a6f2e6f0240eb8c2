//! A capture waits for queued work, holds other threads back, and leaves graphs alone.

use crate::prelude::*;

#[apply(on_every_vendor)]
fn a_copy_that_the_kernel_waits_for_is_in_the_prologue(lab: &Lab) {
    lab.record("ordering awaited-copy", "").gives_line("", 6, 1);
}

/// The queued work that leaves `5 + i` in the second argument must have come before the prologue.
fn queued_work_finishes_first(lab: &Lab, program: &str) {
    let recording = lab.record(program, "KREC_KERNEL=keep_pointer");
    let busy = pointee(&recording.only(), 1).id;
    recording.verifies("--save-output").only().saved_line(busy, 0, 5, 1);
}

#[apply(on_every_vendor)]
fn a_pending_copy_on_another_stream_finishes_first(lab: &Lab) {
    queued_work_finishes_first(lab, "ordering unrelated-copy");
}

#[apply(on_every_vendor)]
fn another_threads_pending_kernel_finishes_first(lab: &Lab) {
    queued_work_finishes_first(lab, "ordering other-threads-kernel");
}

#[apply(on_every_vendor)]
fn another_threads_work_is_held_between_the_snapshots(lab: &Lab) {
    let recording = lab.record("ordering busy-thread", "KREC_KERNEL=keep_pointer KREC_COUNT=all");
    for descriptor in recording.descriptors::<6>() {
        assert_eq!(pointee(&descriptor, 1).epilogue, None);
    }
    recording.verifies("");
}

#[apply(on_every_vendor)]
fn a_launch_during_graph_capture_is_passed_over_and_stays_eligible(lab: &Lab) {
    // The next `add` is the graph's, unless that is skipped for its allocation node.
    let (settings, first) =
        if lab.vendor() == Vendor::LevelZero { ("KREC_KERNEL=add", 10) } else { ("", 120) };
    let recording = lab.record("ordering graph", settings);
    assert_eq!(recording.only().kernel, "add");
    recording.gives_line("", first, 1);
}

#[apply(on_every_vendor)]
fn two_kernels_that_wait_for_each_other_time_out_and_then_finish(lab: &Lab) {
    for recording in lab.record_both_ways("trouble handshake", "KREC_TIMEOUT=0.3") {
        let descriptor = recording.only();
        assert_eq!(
            (descriptor.status, descriptor.symptom),
            (Status::NoEpilogue, Some(Symptom::Hang))
        );
        recording.run.says(&["handshake", "KREC_TIMEOUT"]);
    }
}

#[apply(on_every_vendor)]
fn a_launch_behind_a_waiting_kernel_is_skipped_with_the_reason(lab: &Lab) {
    let recording = lab.record("trouble handshake", "KREC_TIMEOUT=0.3 KREC_SKIP=1");
    recording.holds_launches(&[]).run.says(&["handshake", "skipped", "KREC_TIMEOUT"]);
}

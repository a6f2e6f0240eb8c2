//! Kernels that fault or never end, and programs that end at a bad moment.

use std::os::unix::process::ExitStatusExt;

use crate::prelude::*;

#[apply(on_every_vendor)]
fn a_fault_leaves_a_faulted_capture_whose_replay_reproduces_it(lab: &Lab) {
    let recording = lab.record_any("trouble fault", "");
    if lab.vendor().survives_faults() {
        recording.run.exits(3);
    } else {
        assert_eq!(recording.run.status.signal(), Some(libc::SIGABRT), "{}", recording.run);
    }
    let listed = &recording.list("")[0];
    assert_eq!((listed.status.as_str(), listed.symptom.as_deref()), ("faulted", Some("fault")));
    for flags in ["", "--verify"] {
        let replay = recording.replay(flags, 4);
        assert_eq!(
            (replay.only().status.as_str(), replay.only().reproduced),
            ("fault", Some(true))
        );
    }
    recording.krec("replay").exits(4).shows(&["reproduced"]);
    assert_eq!(recording.replay("--block 1", 0).only().reproduced, Some(false));
}

#[apply(on_every_vendor)]
fn a_new_fault_suggests_recording_all_memory(lab: &Lab) {
    let recording = lab.record("trouble near-fault", "");
    recording.verifies("");
    recording.krec("replay --block 2").exits(4).shows(&["KREC_MEMORY=all"]);
    assert_eq!(recording.replay("--block 2", 4).only().reproduced, None);
}

#[apply(on_every_vendor)]
fn a_kernel_that_never_ends_leaves_a_capture_whose_replay_times_out(lab: &Lab) {
    let recording = lab.record("trouble endless", "KREC_TIMEOUT=0.5");
    let listed = &recording.list("")[0];
    assert_eq!((listed.status.as_str(), listed.symptom.as_deref()), ("no-epilogue", Some("hang")));
    let replay = recording.replay("--timeout 0.5", 4);
    assert_eq!((replay.only().status.as_str(), replay.only().reproduced), ("timeout", Some(true)));
    assert_eq!(recording.replay("--grid 1", 0).only().reproduced, Some(false));
}

#[apply(on_every_vendor)]
fn a_process_that_dies_during_its_kernel_leaves_a_replayable_capture(lab: &Lab) {
    let recording = lab.record_any("trouble killed", "");
    assert_eq!(recording.run.status.signal(), Some(libc::SIGKILL));
    let descriptor = recording.only();
    assert_eq!(descriptor.status, Status::NoEpilogue);
    let replay = recording.replay("--grid 1 --save-output", 0);
    replay.only().saved_line(pointee(&descriptor, 0).id, 0, 1, 1);
}

#[apply(on_every_vendor)]
fn calls_during_the_drivers_teardown_change_nothing(lab: &Lab) {
    let recording = lab.record_any("trouble late-calls", "");
    recording.run.exits(7);
    recording.gives_line("--launch 0", 7, 1);
}

#[apply(on_every_vendor)]
fn an_exit_while_another_thread_launches_leaves_whole_captures(lab: &Lab) {
    // Each round catches the other thread at some other point of a capture.
    for _ in 0..5 {
        let recording = lab.record_unchecked("trouble exit-while-launching", "");
        let run = &recording.run;
        let crashed = matches!(run.status.signal(), Some(libc::SIGSEGV | libc::SIGABRT));
        if lab.vendor().survives_launches_at_exit() || !crashed {
            run.exits(7);
        }
        assert_eq!(run.stdout, "sum 506500\n");
        assert!(recording.captures().len() >= 4, "{}", recording.run);
        let last = recording.list("").pop().unwrap();
        let flags = format!("--launch {}", last.launch_index);
        match last.status.as_str() {
            "complete" => recording.verifies(&flags),
            "no-epilogue" => recording.replay(&flags, 0),
            _ => panic!("the exit was mistaken for a fault: {last:?}"),
        };
    }
}

#[apply(on_every_vendor)]
fn a_launch_that_the_device_refuses_is_neither_captured_nor_numbered(lab: &Lab) {
    lab.record("shapes refused", "").holds_launches(&[0]).gives_line("", 7, 1);
}

//! What krec does not record, and what ends a program: neither may pass in silence.

use std::os::unix::process::ExitStatusExt;

use crate::prelude::*;

/// `program` gets one warning about `call`, and its last launch is captured all the same.
#[track_caller]
fn warns_once(lab: &Lab, program: &str, call: &str, first: i64) {
    let recording = lab.record(program, "KREC_REPORT=0");
    recording.run.says_once(&[call, "is not handled"]);
    recording.gives_line("", first, 1);
}

#[apply(on_level_zero)]
fn a_launch_of_several_kernels_warns_once(lab: &Lab) {
    let call = "zeCommandListAppendLaunchMultipleKernelsIndirect";
    warns_once(lab, "unhandled multiple-kernels", call, 100);
}

#[apply(on_level_zero)]
fn an_image_warns_once(lab: &Lab) {
    warns_once(lab, "unhandled images", "zeImageCreate", 100);
}

#[apply(on_level_zero)]
fn launches_in_a_mutable_or_cloneable_list_are_reported_as_skipped(lab: &Lab) {
    for kind in ["mutable", "cloneable"] {
        let recording = lab.record(&format!("unhandled {kind}-list"), "");
        recording.holds_launches(&[2]).run.says(&["number", "skipped", kind]);
        recording.gives_line("", 100, 1);
    }
}

#[apply(on_level_zero)]
fn a_driver_that_aborts_at_a_fault_leaves_a_faulted_capture(lab: &Lab) {
    lab.simulate("SIM_FAULT=abort");
    let recording = lab.record_any("trouble fault", "");
    assert_eq!(recording.run.status.signal(), Some(libc::SIGABRT), "{}", recording.run);
    assert_eq!(recording.only().status, Status::Faulted);
    assert_eq!(recording.replay("", 4).only().reproduced, Some(true));
}

//! Other devices, streams and threads than the launch's own. The programs check their own results.

use crate::arena::added_seven_in;
use crate::prelude::*;

#[apply(on_hip)]
fn another_device_copies_and_fills_without_peer_access(lab: &Lab) {
    lab.simulate("SIM_DEVICES=2");
    added_seven_in(&lab.record("strangers across-devices", ""), lab.plain_memory());
}

#[apply(on_hip)]
fn a_launch_belongs_to_the_device_of_its_stream(lab: &Lab) {
    lab.simulate("SIM_DEVICES=2");
    lab.record("launches other-device", "KREC_DEVICE=0").holds_launches(&[]);
    let recording = lab.record("launches other-device", "KREC_DEVICE=1");
    assert_eq!(recording.only().device.ordinal, 1);
    recording.gives_line("", 7, 1);
}

#[apply(on_hip)]
fn a_graph_stays_valid_when_streams_are_destroyed_before_and_during_its_capture(lab: &Lab) {
    lab.record("strangers reused-stream", "").gives_line("", 7, 0);
}

#[apply(on_hip)]
fn a_constructor_that_fills_memory_does_not_block_another_threads_capture(lab: &Lab) {
    let settings = "KREC_LAUNCH=1 KREC_REPORT=0";
    let recording = lab.record("strangers during-constructor", settings);
    recording.run.is_quiet();
    recording.gives_line("", 7, 1);
}

#[apply(on_hip)]
fn an_allocation_does_not_wait_for_a_kernel_that_waits_for_the_host(lab: &Lab) {
    lab.record("strangers waiting-kernel", "KREC_KERNEL=none").holds_launches(&[]);
}

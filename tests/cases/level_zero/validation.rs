//! The harness fails every run that draws a complaint. These cases show that it can.

use crate::prelude::*;

fn complaints_about(lab: &Lab, program: &str) -> Vec<String> {
    lab.needs_simulator();
    let (run, complaints) =
        Running::start(&mut lab.program_command(program)).finish_with_complaints();
    run.exits(0);
    complaints
}

#[apply(on_level_zero)]
fn a_call_that_the_validation_layer_refuses_is_a_complaint(lab: &Lab) {
    let complaints = complaints_about(lab, "mistakes null-pointer");
    let expected = "INVALID_NULL_POINTER) in zeDeviceGetProperties";
    assert!(matches!(&complaints[..], [one] if one.contains(expected)), "{complaints:?}");
}

#[apply(on_level_zero)]
fn a_rule_that_only_the_device_checks_is_a_complaint(lab: &Lab) {
    let complaints = complaints_about(lab, "mistakes open-list");
    assert!(complaints.iter().any(|one| one.contains("simulator: complaint")), "{complaints:?}");
}

#[apply(on_level_zero)]
fn a_recorded_program_and_its_replay_both_pass_through_the_layer(lab: &Lab) {
    lab.needs_simulator();
    let recording = lab.record("shapes in-place", "");
    for run in [&recording.run, &recording.verifies("").run] {
        assert!(run.calls.contains("zeCommandListAppendLaunchKernel"), "{:?}", run.calls);
    }
}

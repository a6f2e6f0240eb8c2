//! The driver's memory calls on arena memory. The programs print each answer, and the harness
//! compares those with the answers of a run without krec.

use crate::arena::added_seven_in;
use crate::prelude::*;

fn answers_as_without_the_arena(lab: &Lab, scenario: &str) {
    added_seven_in(&lab.record(&format!("allocation {scenario}"), ""), BufferKind::Arena);
}

#[apply(on_cuda)]
fn a_pitched_allocation_has_the_drivers_pitch(lab: &Lab) {
    answers_as_without_the_arena(lab, "pitch");
}

#[apply(on_cuda)]
fn range_and_pointer_queries_describe_the_allocation(lab: &Lab) {
    answers_as_without_the_arena(lab, "queries");
}

#[apply(on_cuda)]
fn synchronous_memory_operations_can_be_asked_for(lab: &Lab) {
    answers_as_without_the_arena(lab, "synchronous-operations");
}

#[apply(on_cuda)]
fn an_allocation_without_a_context_gets_the_drivers_answer(lab: &Lab) {
    answers_as_without_the_arena(lab, "no-context");
}

#[apply(on_cuda)]
fn the_end_of_a_context_frees_its_arena_memory(lab: &Lab) {
    for ending in ["reset", "release", "destroy"] {
        // The arena has room for one context's memory.
        let settings = "KREC_COUNT=all KREC_MEMORY=all KREC_ARENA_SIZE=6M";
        let recording = lab.record(&format!("allocation context-end {ending}"), settings);
        for descriptor in recording.descriptors::<3>() {
            assert_eq!(pointee(&descriptor, 0).kind, BufferKind::Arena, "{ending}");
            assert_eq!(descriptor.memory_bytes().0, 4 * MIB, "{ending}");
        }
        recording.gives_line("--launch 2", 7, 1);
    }
}

#[apply(on_cuda)]
fn a_peer_reaches_arena_memory_from_before_and_after_it_was_given_access(lab: &Lab) {
    lab.simulate("SIM_DEVICES=2");
    let recording = lab.record("allocation peer", "KREC_COUNT=all");
    assert_eq!(recording.descriptors().map(|one| pointee(&one, 1).kind), [BufferKind::Arena; 2]);
    recording.gives_line("--launch 0", 1, 1);
    recording.gives_line("--launch 1", 2, 1);
}

#[apply(on_cuda)]
fn a_programs_own_mapping_is_captured_without_a_warning(lab: &Lab) {
    let recording = lab.record("allocation own-mapping", "KREC_REPORT=0");
    recording.run.is_quiet();
    assert_eq!(recording.only().warnings, [""; 0]);
    added_seven_in(&recording, BufferKind::Device);
}

#[apply(on_cuda)]
fn the_strict_mode_of_graph_capture_allows_and_forbids_the_same_calls(lab: &Lab) {
    lab.record("allocation strict-graph", "").holds_launches(&[]);
}

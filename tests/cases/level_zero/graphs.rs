//! Graphs, in the ways that only Level Zero has.

use crate::prelude::*;

#[apply(on_level_zero)]
fn a_launch_that_spreads_a_capture_to_its_list_is_part_of_the_graph(lab: &Lab) {
    let recording = lab.record("instances forked", "KREC_COUNT=all");
    recording.holds_launches(&[0, 1, 2]).gives_lines(&[(1, 1), (11, 1), (111, 1)]);
}

#[apply(on_level_zero)]
fn every_instance_of_a_destroyed_graph_is_captured(lab: &Lab) {
    let recording = lab.record("instances several", "KREC_COUNT=all");
    recording.holds_launches(&[0, 1, 2]).gives_lines(&[(7, 1), (14, 1), (21, 1)]);
}

#[apply(on_level_zero)]
fn instances_that_run_side_by_side_end_and_are_reported_as_skipped(lab: &Lab) {
    let recording = lab.record("instances overtaken", "KREC_COUNT=all KREC_TIMEOUT=1");
    recording.holds_launches(&[]).run.says(&["add", "skipped", "two lists at once"]);
}

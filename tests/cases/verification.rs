//! What `--verify` passes and fails, and what it says.

use crate::prelude::*;

#[apply(on_every_vendor)]
fn half_the_grid_without_a_stride_loop_names_the_first_wrong_element(lab: &Lab) {
    let recording = lab.record("shapes unstrided", "");
    recording.gives_line("", 10, 1);

    let replay = recording.replay("--verify --grid 4", 1);
    let mismatch = replay.only().mismatch();
    let wrong_bytes = (512..1000_i64)
        .flat_map(|index| (10 + index).to_le_bytes().into_iter().zip(20_i64.to_le_bytes()))
        .filter(|(recorded, replayed)| recorded != replayed);
    assert_eq!((mismatch.argument, mismatch.buffer), (Some(0), pointee(&recording.only(), 0).id));
    assert_eq!((mismatch.offset, mismatch.bytes), (512 * 8, wrong_bytes.count() as u64));
    // 522 and 20, as bytes in memory.
    let starts =
        |value: &serde_json::Value, hex| value.as_str().is_some_and(|v| v.starts_with(hex));
    assert!(
        starts(&mismatch.recorded, "0a02") && starts(&mismatch.replayed, "1400"),
        "{mismatch:?}"
    );

    let text = recording.krec("replay --verify --grid 4");
    text.exits(1).shows(&["argument 0", "buffer"]).shows(&["4096"]);
    text.shows(&[&mismatch.bytes.to_string(), "bytes"]);
}

#[apply(on_every_vendor)]
fn without_verify_a_wrong_output_is_no_failure(lab: &Lab) {
    let replay = lab.record("shapes unstrided", "").replay("--grid 4", 0);
    let replayed = replay.only();
    assert_eq!((replayed.verified, replayed.reproduced, &replayed.output), (None, None, &None));
    assert!(replayed.mismatches.is_empty());
}

#[apply(on_every_vendor)]
fn a_write_that_the_recording_lacks_is_a_mismatch(lab: &Lab) {
    let replay = lab.record("shapes three-dimensions", "").replay("--verify --grid 2,3,5", 1);
    assert_eq!(replay.only().mismatch().offset, 24 * 24 * 8);
}

#[apply(on_every_vendor)]
fn every_repetition_starts_from_the_prologue(lab: &Lab) {
    let replay = lab.record("shapes in-place", "").gives_line("--repetitions 100", 7, 1);
    let times = &replay.only().times_ns;
    assert_eq!(times.len(), 100);
    assert!(times.iter().all(|&time| time > 0), "{times:?}");
}

#[apply(on_every_vendor)]
fn a_kernel_with_no_memory_verifies(lab: &Lab) {
    let recording = lab.record("shapes no-memory", "");
    let listed = &recording.list("")[0];
    assert_eq!((listed.status.as_str(), listed.memory_bytes), ("complete", 0));
    recording.verifies("");
}

#[apply(on_every_vendor)]
fn a_launch_that_changed_nothing_warns_at_verification(lab: &Lab) {
    let recording = lab.record("shapes changes-nothing", "");
    let warnings = &recording.list("")[0].warnings;
    assert!(matches!(&warnings[..], [one] if one.contains("changed")), "{warnings:?}");
    assert_eq!(&recording.verifies("").only().warnings, warnings);
    recording.krec("replay --verify").exits(0).shows(&[&warnings[0]]);
}

#[apply(on_every_vendor)]
fn a_capture_without_an_epilogue_runs_but_cannot_verify(lab: &Lab) {
    for recording in lab.record_both_ways("shapes in-place", "KREC_OUTPUT=0") {
        assert_eq!(recording.list("")[0].status, "no-epilogue");
        let replay = recording.replay("--save-output", 0);
        replay.only().saved_line(pointee(&recording.only(), 0).id, 0, 7, 1);
        recording.krec("replay --verify").refuses(2, &["epilogue"]);
    }
}

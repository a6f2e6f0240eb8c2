//! The flags of `krec replay`, its files and its exit status.

use std::collections::HashSet;

use crate::prelude::*;

#[apply(on_every_vendor)]
fn each_saved_output_has_a_new_folder_named_for_its_shape(lab: &Lab) {
    let recording = lab.record("shapes unstrided", "");
    let buffer = pointee(&recording.only(), 0).id;
    let replays = [3, 5, 5].map(|blocks| {
        (blocks, recording.replay(&format!("--save-output --grid {blocks} --block 97"), 0))
    });
    let mut folders = HashSet::new();
    for (blocks, replay) in &replays {
        let folder = replay.only().output.as_ref().unwrap();
        assert!(folder.starts_with(lab.path("krec-replayed")) && folders.insert(folder));
        assert!(folder.file_name().unwrap().to_str().unwrap().contains("97"), "{folder:?}");
        let expected = (0..1000).map(|index| if index < blocks * 97 { 10 + index } else { 20 });
        assert_eq!(replay.only().saved(buffer), expected.collect::<Vec<_>>());
    }
}

#[apply(on_every_vendor)]
fn the_output_goes_where_it_is_told_even_when_it_is_wrong(lab: &Lab) {
    let recording = lab.record("shapes unstrided", "");
    let replay = recording.replay("--verify --grid 4 --save-output=some/where", 1);
    assert!(replay.only().output.as_ref().unwrap().starts_with(lab.path("some/where")));
    assert_eq!(replay.only().saved(pointee(&recording.only(), 0).id)[511..513], [521, 20]);
    assert!(!lab.path("krec-replayed").exists());
}

#[apply(on_every_vendor)]
fn replay_never_changes_the_recording(lab: &Lab) {
    let recording = lab.record("shapes unstrided", "");
    let before = files_in(&recording.path());
    recording.verifies("--save-output --relocate --repetitions 2");
    recording.replay("--verify --save-output --grid 1", 1);
    assert!(files_in(&recording.path()) == before);
}

#[apply(on_every_vendor)]
fn replay_takes_every_capture_and_exits_with_the_highest_status(lab: &Lab) {
    let recording = lab.record("trouble near-fault", "");
    let same_directory = format!("KREC_DIR={}", recording.name);
    lab.record("shapes unstrided", &same_directory);
    lab.record("shapes in-place", &same_directory);
    for (block, status, expected) in
        [(1, 1, ["ok", "mismatch", "ok"]), (2, 4, ["fault", "mismatch", "ok"])]
    {
        let replay = recording.replay(&format!("--verify --block {block}"), status);
        assert_eq!(replay.all.iter().map(|one| &one.status).collect::<Vec<_>>(), expected);
    }
}

#[apply(on_every_vendor)]
fn a_capture_replays_on_another_device(lab: &Lab) {
    lab.simulate("SIM_DEVICES=2");
    let recording = lab.record("sequence two-devices", "");
    recording.gives_line("--launch 0 --device-id 1", 1, 1);
    lab.simulate("SIM_DEVICES=1");
    recording.gives_line("--launch 1", 1, 1);
}

#[apply(on_every_vendor)]
fn a_device_that_does_not_exist_cannot_run_it(lab: &Lab) {
    lab.record("shapes in-place", "").krec("replay --device-id 77").refuses(3, &["device", "77"]);
}

#[apply(on_every_vendor)]
fn a_device_with_too_little_memory_cannot_run_it(lab: &Lab) {
    let recording = lab.record("contents zeros", "");
    lab.simulate(&format!("SIM_MEMORY={}", 16 * MIB));
    recording.krec("replay").refuses(3, &["memory"]);
}

#[apply(on_every_vendor)]
fn a_shape_that_the_device_refuses_cannot_run(lab: &Lab) {
    let recording = lab.record("shapes in-place", "");
    let everywhere =
        [("--block 4096", "4096"), ("--block 33,33", "33"), ("--shared 1000000", "1000000")];
    for (flags, number) in everywhere.into_iter().chain(lab.vendor().too_large_grid()) {
        recording.krec(&format!("replay {flags}")).refuses(3, &[number]);
    }
    let replay = recording.replay("--verify --block 4096", 3);
    assert_eq!(replay.only().status, "invalid");
    assert!(replay.only().error.is_some() && replay.only().verified != Some(true));
}

#[apply(on_every_vendor)]
fn a_replay_under_the_shim_or_its_variables_still_verifies(lab: &Lab) {
    let recording = lab.record("shapes in-place", "");
    let mut command = lab.krec_command(&format!("replay --verify {}", recording.name));
    Run::of(command.env("LD_PRELOAD", lab.shim()).env("KREC_DIR", &recording.name)).exits(0);
    recording.holds_launches(&[0]);
}

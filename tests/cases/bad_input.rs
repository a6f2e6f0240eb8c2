//! Missing, damaged and newer captures, and bad flags: one sentence and status 2.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::prelude::*;

/// The file of the recording that has this extension, and its contents.
fn file_of(recording: &Recording, extension: &str) -> (PathBuf, Vec<u8>) {
    let mut files = files_in(&recording.path()).into_iter();
    files.find(|(path, _)| path.extension().is_some_and(|found| found == extension)).unwrap()
}

fn name_of(path: &std::path::Path) -> &str {
    path.file_name().unwrap().to_str().unwrap()
}

#[apply(on_every_vendor)]
fn a_path_that_holds_no_capture_is_named(lab: &Lab) {
    fs::create_dir(lab.path("empty")).unwrap();
    fs::write(lab.path("notes.txt"), "not a capture").unwrap();
    fs::write(lab.path("other.json"), "{}").unwrap();
    for path in ["missing", "missing.json", "notes.txt", "other.json"] {
        lab.krec(&format!("list {path}")).refuses(2, &[path]);
        lab.krec(&format!("replay {path}")).refuses(2, &[path]);
    }
    lab.krec("replay empty").refuses(2, &["empty"]);
}

#[apply(on_every_vendor)]
fn a_newer_format_is_named_as_such(lab: &Lab) {
    let recording = lab.record("shapes in-place", "");
    let (path, _) = file_of(&recording, "json");
    fs::write(&path, json!({"format": 999, "kernel": {"has": "another form"}}).to_string())
        .unwrap();
    for verb in ["list", "replay"] {
        recording.krec(verb).refuses(2, &[name_of(&path), "999"]);
    }
}

#[apply(on_every_vendor)]
fn a_descriptor_that_contradicts_itself_is_damaged(lab: &Lab) {
    let recording = lab.record("shapes in-place", "");
    let (path, original) = file_of(&recording, "json");
    for (field, value) in [
        ("/grid", json!([0, 1, 1])),
        ("/kernel", json!(7)),
        ("/pack", json!("../elsewhere")),
        ("/image/parts", json!([])),
        ("/arguments/0/bytes", json!("not hex")),
        ("/arguments/0/pointers/0/at", json!(4000)),
        ("/arguments/0/pointers/0/buffer", json!(4000)),
        ("/arguments/1/offset", json!(1_u64 << 60)),
        ("/buffers/0/size", json!(u64::MAX)),
        ("/buffers/0/size", json!(16000)),
        ("/buffers/0/prologue", json!("0123456789abcdef0123456789abcdef")),
    ] {
        let mut descriptor: Value = serde_json::from_slice(&original).unwrap();
        *descriptor.pointer_mut(field).unwrap() = value;
        fs::write(&path, descriptor.to_string()).unwrap();
        let run = recording.krec("replay --verify");
        assert_eq!(run.status.code(), Some(2), "with a bad {field}: {run}");
        run.refuses(2, &[&recording.name]);
    }
}

#[apply(on_every_vendor)]
fn a_file_that_is_cut_short_changed_or_gone_is_named(lab: &Lab) {
    let recording = lab.record("contents new-noise", "");
    for extension in ["json", "pack", "index"] {
        let (path, original) = file_of(&recording, extension);
        let middle = original.len() / 2;
        let mut changed = original.clone();
        changed[middle] ^= 0xff;
        for damaged in [&original[..middle], &changed, &[]] {
            fs::write(&path, damaged).unwrap();
            recording.krec("replay --verify").refuses(2, &[&recording.name]);
        }
        fs::remove_file(&path).unwrap();
        recording.krec("replay --verify").refuses(2, &[&recording.name]);
        fs::write(&path, original).unwrap();
    }
    recording.verifies("");
}

#[apply(on_every_vendor)]
fn one_damaged_descriptor_does_not_hide_the_others(lab: &Lab) {
    let recording = lab.record("sequence mixed", "");
    let damaged = &recording.captures()[1].path;
    fs::write(damaged, "{").unwrap();
    let listed: Vec<Listed> = recording.krec("list --json").refuses(2, &[name_of(damaged)]).json();
    assert_eq!(listed.iter().map(|one| one.launch_index).collect::<Vec<_>>(), [0, 3, 5]);
    let replayed: Vec<Value> = recording.krec("replay --verify --json").exits(2).json();
    assert_eq!(replayed.iter().filter(|one| one["verified"] == true).count(), 3);
}

#[apply(on_every_vendor)]
fn a_bad_flag_is_named(lab: &Lab) {
    let recording = lab.record("shapes in-place", "");
    for flags in [
        "--frobnicate",
        "--grid 0",
        "--grid 1,2,3,4",
        "--grid 99999999999",
        "--block x",
        "--block 2,",
        "--num-teams 0",
        "--grid 2 --num-teams 2",
        "--shared lots",
        "--repetitions 0",
        "--timeout 0",
        "--device-id first",
        "--kernel (",
        "--launch x",
    ] {
        let flag = flags.split(' ').next().unwrap();
        recording.krec(&format!("replay {flags}")).refuses(2, &[flag]);
    }
    lab.krec("frobnicate").refuses(2, &["frobnicate"]);
    lab.krec("replay").refuses(2, &["PATH"]);
    lab.krec("record").refuses(2, &[]);
}

#[apply(on_every_vendor)]
fn an_output_folder_that_cannot_be_made_is_named(lab: &Lab) {
    fs::write(lab.path("file"), "").unwrap();
    let recording = lab.record("shapes in-place", "");
    recording.krec("replay --save-output=file/inside").refuses(2, &["file/inside"]);
}

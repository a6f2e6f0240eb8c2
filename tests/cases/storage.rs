//! What a recording takes on disk, and what happens when the disk will not take it.

use std::fs;
use std::os::unix::fs::symlink;

use crate::prelude::*;

const KIB: usize = 1 << 10;

#[apply(on_every_vendor)]
fn zeros_take_no_space(lab: &Lab) {
    let recording = lab.record("contents zeros", "");
    assert_eq!(recording.list("")[0].memory_bytes, 32 * MIB);
    assert!(recording.disk_bytes() < 256 * KIB, "{} bytes", recording.disk_bytes());
    recording.gives_line("", 1, 1);
}

#[apply(on_every_vendor)]
fn equal_contents_are_stored_once_across_buffers_and_captures(lab: &Lab) {
    let recording = lab.record("contents same-noise", "KREC_COUNT=all");
    recording.descriptors::<8>();
    let stored = recording.disk_bytes();
    assert!((2000 * KIB..3000 * KIB).contains(&stored), "{stored} bytes");
    recording.gives_line("--launch 7", 4, 1);
}

#[apply(on_every_vendor)]
fn recording_stops_at_the_disk_limit_and_keeps_what_it_has(lab: &Lab) {
    let settings = "KREC_COUNT=all KREC_DISK_LIMIT=5M KREC_REPORT=0";
    for recording in lab.record_both_ways("contents new-noise", settings) {
        recording.holds_launches(&[0, 1]).run.says_once(&["KREC_DISK_LIMIT"]);
        assert!(recording.disk_bytes() <= 5 * KIB * KIB, "{} bytes", recording.disk_bytes());
        recording.verifies("");
    }
}

#[apply(on_every_vendor)]
fn the_disk_limit_counts_what_other_processes_left(lab: &Lab) {
    let first = lab.record("contents new-noise", "KREC_COUNT=2");
    let settings = format!("KREC_DIR={} KREC_DISK_LIMIT=5M", first.name);
    lab.record("contents new-noise", &settings).run.says(&["KREC_DISK_LIMIT"]);
    first.holds_launches(&[0, 1]);
}

#[apply(on_every_vendor)]
fn a_directory_that_cannot_be_made_costs_one_line(lab: &Lab) {
    // Permissions would not stop root.
    fs::write(lab.path("file"), "").unwrap();
    symlink("loop", lab.path("loop")).unwrap();
    for directory in ["file", "file/inside", "loop"] {
        let settings = format!("KREC_DIR={directory} KREC_REPORT=0");
        lab.record("sequence mixed", &settings).run.says(&[directory]).says_once(&[]);
    }
}

#[apply(on_every_vendor)]
fn a_write_that_fails_midway_costs_only_the_capture(lab: &Lab) {
    // The limit on file sizes stands in for a full disk. Passing it would kill the program.
    let mut shell = lab.command("bash");
    shell.args(["-c", r#"ulimit -S -f 3000; exec "$@""#, "bash"]);
    shell.args(lab.program("contents new-noise"));
    let run = Run::of(shell.env("LD_PRELOAD", lab.shim()).env("KREC_COUNT", "all"));
    assert_eq!(
        run.exits(0).says(&["File too large"]).stdout,
        lab.bare("contents new-noise").stdout
    );
    Recording::new(lab, "krec-out", run).holds_launches(&[0]).verifies("");
}

#[apply(on_every_vendor)]
fn processes_that_record_into_one_directory_keep_apart(lab: &Lab) {
    let start =
        |program| Running::start(lab.program_command(program).env("LD_PRELOAD", lab.shim()));
    let running = ["shapes in-place", "shapes in-place", "shapes unstrided"].map(start);
    let runs = running.map(Running::finish);
    let mut expected = runs.each_ref().map(|run| run.exits(0).pid);
    let [run, ..] = runs;
    let recording = Recording::new(lab, "krec-out", run);
    let mut pids = recording.descriptors().map(|descriptor| descriptor.process.pid);
    pids.sort();
    expected.sort();
    assert_eq!(pids, expected);
    assert_eq!(recording.verifies("").all.len(), 3);
}

#[apply(on_every_vendor)]
fn a_recording_replays_after_it_is_moved(lab: &Lab) {
    let recording = lab.record("shapes in-place", "");
    fs::rename(recording.path(), lab.path("elsewhere")).unwrap();
    Recording::new(lab, "elsewhere", recording.run).gives_line("", 7, 1);
}

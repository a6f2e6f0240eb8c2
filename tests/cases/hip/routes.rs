//! The ways in which a program reaches the GPU. The neutral programs link against HIP.

use std::fs;

use crate::grids::{FEW_TEAMS, numbers_at};
use crate::prelude::*;

#[apply(on_hip)]
fn a_triple_chevron_program_replays_at_other_sizes(lab: &Lab) {
    numbers_at(lab, "units one", FEW_TEAMS);
}

#[apply(on_hip)]
fn a_program_that_uses_dlsym_is_seen(lab: &Lab) {
    numbers_at(lab, "routes dlsym", &[]);
}

#[apply(on_hip6)]
fn a_program_that_uses_the_resolver_is_seen(lab: &Lab) {
    numbers_at(lab, "routes resolver", &[]);
    numbers_at(lab, "routes resolved-resolver", &[]);
}

#[apply(on_hip)]
fn a_runtime_with_another_file_name_and_soname_is_seen(lab: &Lab) {
    // Python wheels rename the libraries that they carry.
    const RENAMED: &str = "libamdhip64-1.so";
    let found = lab.bare("installed runtime");
    let (_version, path) = found.exits(0).stdout.trim_end().split_once(' ').unwrap();
    let soname = regex::bytes::Regex::new(r"libamdhip64\.so\.[5-7]\x00").unwrap();
    let original = fs::read(path).unwrap();
    let renamed = soname.replace_all(&original, format!("{RENAMED}\0").into_bytes());
    assert!(renamed != original && renamed.len() == original.len());
    fs::write(lab.path(RENAMED), renamed).unwrap();
    numbers_at(lab, &format!("routes copy ./{RENAMED}"), &[]);
}

#[apply(on_hip)]
fn a_call_that_the_runtime_lacks_is_not_found(lab: &Lab) {
    lab.record("routes probe", "").run.shows(&["hipNoSuchCall: missing"]);
}

// Triton refuses a runtime older than 6.
#[apply(on_hip6)]
fn a_triton_kernel_verifies(lab: &Lab) {
    let Some(triton) = krec_test_tools::tool("triton") else { return };
    let mut python = lab.command(triton.join("bin/python"));
    python.args(lab.program("triton_add.py")).env("TRITON_HOME", lab.path(""));
    let run = Run::of(python.env("LD_PRELOAD", lab.shim()));
    assert_eq!(run.exits(0).stdout, "sum 1508500\n");
    let recording = Recording::new(lab, "krec-out", run);
    assert_eq!(recording.only().kernel, "add_lines");
    recording.gives_line("", 10, 3);
}

#[apply(on_hip)]
fn only_a_program_that_uses_rocr_without_hip_is_told_that_it_is_not_recorded(lab: &Lab) {
    for recording in lab.record_both_ways("rocr two-queues", "") {
        recording.holds_launches(&[]).run.says_once(&["ROCr", "not recorded"]);
    }
    lab.record("units one", "KREC_REPORT=0").holds_launches(&[0]).run.is_quiet();
}

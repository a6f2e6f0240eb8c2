//! What `--verify` allows when it is given types and tolerances, and what it blames for a mismatch.

use std::fs;

use crate::prelude::*;

/// `sum` with one thread: other rounding in the total, and other numbers in the shares.
const ALONE: &str = "--verify --block 1";

#[apply(on_every_vendor)]
fn a_float_sum_passes_in_another_shape_only_with_a_tolerance(lab: &Lab) {
    let recording = lab.record("inexact sum", "");
    let strict = recording.replay(&format!("{ALONE} --ignore 1 --rechecks 1"), 1);
    assert_eq!(strict.only().cause(), ("shape", 2, 2));
    assert!(strict.only().mismatches.iter().any(|one| one.argument == Some(0)), "{}", strict.run);

    let loose = recording.replay(&format!("{ALONE} --ignore 1 --dtype f32 --rtol 1e-5"), 0);
    let loose = loose.only();
    assert_eq!((loose.verified, loose.exact), (Some(true), Some(false)));
    assert!(loose.ignored_bytes > 0 && loose.diagnosis.is_none(), "{loose:#?}");
    let total = &loose.deviations[0];
    assert_eq!((total.argument, total.within_tolerance, total.beyond_tolerance), (Some(0), 1, 0));
    // Floats between 4 and 8 are 2^-21 apart.
    let steps = total.max_absolute_error * f64::from(1 << 21);
    assert!(total.max_ulp > 0 && (steps - total.max_ulp as f64).abs() < 1e-6, "{total:?}");
}

#[apply(on_cuda)]
fn a_rule_covers_only_the_memory_that_it_names(lab: &Lab) {
    let recording = lab.record("inexact sum", "");
    let replay =
        |flags: &str, status| recording.replay(&format!("{ALONE} --rechecks 0 {flags}"), status);

    let shares = replay("--dtype f32 --rtol 0=1e-5 --atol last_total=1e-4", 1);
    assert_eq!(shares.only().mismatch().argument, Some(1));
    assert!(shares.only().diagnosis.is_none());
    let global = replay("--ignore 1 --dtype 0=f32 --rtol 1e-5", 1);
    assert_eq!(global.only().mismatch().global.as_deref(), Some("last_total"));
    let id = pointee(&recording.only(), 0).id;
    replay(&format!("--ignore buffer:{id} --ignore last_total"), 0);

    let steps = shares.only().deviations[0].max_ulp;
    replay(&format!("--ignore 1 --dtype f32 --ulp {steps}"), 0);
    let narrow = replay(&format!("--ignore 1 --dtype f32 --ulp 0={} --ulp {steps}", steps - 1), 1);
    assert_eq!(narrow.only().mismatch().argument, Some(0));
}

#[apply(on_cuda)]
fn the_text_tells_a_tolerated_pass_from_an_exact_one(lab: &Lab) {
    let recording = lab.record("inexact sum", "");
    let rules = "--ignore 1 --dtype f32 --rtol 1e-5";
    let loose = recording.krec(&format!("replay {ALONE} {rules}"));
    loose.exits(0).shows(&["verified, but not exact"]).shows(&["largest error", "ulp"]);
    loose.shows(&["argument 0", "1 element differs within tolerance"]).shows(&["ignored memory"]);
    recording.krec(&format!("replay --verify {rules}")).exits(0).shows(&["no byte differs"]);
    assert_eq!(recording.verifies(rules).only().exact, Some(true));

    let strict = recording.krec(&format!("replay {ALONE} --dtype f32"));
    strict.exits(1).shows(&["first wrong element: 0, as f32"]).shows(&["recorded: 7.485"]);
    strict.shows(&["cause: the new shape is at fault"]);
}

#[apply(on_cuda)]
fn a_rule_that_cannot_apply_is_refused_with_its_cause(lab: &Lab) {
    let recording = lab.record("inexact sum", "");
    for (flags, words) in [
        ("--rtol 1e-5", ["--rtol", "--dtype"]),
        ("--dtype 0=f32 --ulp 1=4", ["argument 1", "no type"]),
        ("--dtype 4=f32", ["argument 4", "has 4 arguments"]),
        ("--ignore 3", ["argument 3", "0, 1, 2"]),
        ("--ignore buffer:99", ["buffer 99", "no such buffer"]),
        ("--ignore total", ["global total", "last_total"]),
        ("--ignore 1x", ["1x", "buffer:ID"]),
        ("--dtype float", ["float", "bf16"]),
        ("--dtype f32 --atol -1e-3", ["--atol", "negative"]),
        ("--dtype f32 --rtol 0=nan", ["--rtol", "finite"]),
        ("--dtype f32 --ulp 1.5", ["--ulp", "whole"]),
    ] {
        recording.krec(&format!("replay --verify {flags}")).refuses(2, &words);
    }
    recording.krec("replay --dtype f32").refuses(2, &["--verify"]);
}

#[apply(on_every_vendor)]
fn a_kernel_that_varies_from_run_to_run_is_blamed_and_not_the_shape(lab: &Lab) {
    // A real driver may load a variable at the same address every time.
    lab.needs_simulator();
    let replay = lab.record("inexact draw", "").replay("--verify --block 2 --rechecks 8", 1);
    assert_eq!(replay.only().cause().0, "non-deterministic");
}

#[apply(on_cuda)]
fn a_capture_that_is_wrong_is_blamed_in_any_shape(lab: &Lab) {
    let recording = lab.record("inexact sum", "");
    let mut capture = recording.captures().remove(0);
    capture.descriptor.arguments[3].bytes = 999_u32.to_le_bytes().into();
    fs::write(&capture.path, serde_json::to_vec(&capture.descriptor).unwrap()).unwrap();
    assert_eq!(recording.replay("--verify", 1).only().cause(), ("repeatable", 5, 0));
    assert_eq!(recording.replay(ALONE, 1).only().cause(), ("repeatable", 4, 0));
    recording.krec("replay --verify").exits(1).shows(&["repeatable, yet differs"]);
}

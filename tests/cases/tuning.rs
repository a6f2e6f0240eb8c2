//! `krec tune`. Its statistics, and what it makes of times, are tested beside them on made-up ones.

use std::fs;

use serde_json::{Value, json};

use crate::prelude::*;

/// Journals stay in the lab.
fn record<'a>(lab: &'a Lab, program: &str, settings: &str) -> Recording<'a> {
    let recording = lab.record(program, settings);
    lab.set(&format!("XDG_STATE_HOME={}", lab.path("state").display()));
    recording
}

#[track_caller]
fn tune(recording: &Recording, flags: &str) -> (Value, Run) {
    let run = recording.krec(&format!("tune --json --repetitions 2 {flags}"));
    (run.exits(0).json(), run)
}

fn trials(report: &Value) -> &[Value] {
    report["trials"].as_array().expect("a list of trials")
}

fn threads(trial: &Value) -> u64 {
    trial["grid"][0].as_u64().unwrap() * trial["block"][0].as_u64().unwrap()
}

/// Each trial's grid and status, in order.
fn verdicts(report: &Value) -> String {
    let words =
        |trial: &Value| format!("{} {}", trial["grid"][0], trial["status"].as_str().unwrap());
    trials(report).iter().map(words).collect::<Vec<_>>().join(", ")
}

fn journals(lab: &Lab) -> Vec<String> {
    let files = lab.path("state").is_dir().then(|| files_in(&lab.path("state")));
    files.into_iter().flatten().map(|(_, bytes)| String::from_utf8_lossy(&bytes).into()).collect()
}

#[apply(on_every_vendor)]
fn without_a_stride_loop_small_and_impossible_shapes_are_never_picked(lab: &Lab) {
    let recording = record(lab, "shapes unstrided", "");
    let before = files_in(&recording.path());
    let (report, _) = tune(&recording, "--grids 1,4..8*2 --blocks 128,256,1000000");
    assert_eq!(trials(&report).len(), 9);
    for trial in trials(&report) {
        let expected = match threads(trial) {
            ..1000 => "mismatch",
            1_000_000.. => "invalid",
            _ => "ok",
        };
        assert_eq!(trial["status"], expected, "{trial}");
        assert_eq!(trial["median_ns"].is_u64(), expected == "ok", "{trial}");
    }
    assert_eq!(
        (&report["recorded"]["grid"], threads(&report["recorded"])),
        (&json!([8, 1, 1]), 1024)
    );
    assert!(report["best"]["status"] == "ok" && trials(&report).contains(&report["best"]));
    assert!(before == files_in(&recording.path()) && journals(lab).is_empty());
}

#[apply(on_every_vendor)]
fn a_sweep_goes_on_past_a_fault_and_a_hang(lab: &Lab) {
    let (report, _) = tune(&record(lab, "tunable fickle", ""), "--grids 3..6 --timeout 2");
    assert_eq!(verdicts(&report), "2 ok, 3 fault, 4 ok, 5 timeout, 6 ok");
}

#[apply(on_cuda)]
fn a_write_far_from_the_recorded_ones_is_a_mismatch_and_spoils_no_later_trial(lab: &Lab) {
    let (report, _) = tune(&record(lab, "tunable fickle", ""), "--grids 6..9 --flush");
    assert_eq!(verdicts(&report), "2 ok, 6 ok, 7 mismatch, 8 ok, 9 ok");
    assert!(report["trials"][2]["reason"].as_str().unwrap().contains("offset 524288"), "{report}");
}

#[apply(on_cuda)]
fn the_second_of_two_identical_fills_keeps_its_shape(lab: &Lab) {
    let recording = record(lab, "tunable fills", "KREC_COUNT=2");
    assert_eq!(verdicts(&tune(&recording, "--launch 0 --grids 1").0), "8 ok, 1 mismatch");
    let (report, run) = tune(&recording, "--launch 1 --grids 1");
    assert_eq!((&report["decision"], &report["best"]), (&json!("unproven"), &report["recorded"]));
    run.says_once(&["changed no byte", "KREC_SKIP"]);
    // The first proves as little if all that it wrote is ignored.
    assert_eq!(tune(&recording, "--launch 0 --grids 1 --ignore 0").0["decision"], "unproven");
}

#[apply(on_cuda)]
fn a_recorded_shape_that_does_not_verify_gets_a_remedy_which_works(lab: &Lab) {
    let recording = record(lab, "shapes number 8", "");
    // Every element comes out one too high.
    recording.edit(|descriptor| descriptor.arguments[1].bytes[0] += 1);
    let (report, run) = tune(&recording, "--grids 2");
    assert_eq!(
        (verdicts(&report), &report["best"]),
        ("8 mismatch, 2 mismatch".into(), &Value::Null)
    );
    run.says(&["recorded shape itself does not verify", "--atol"]);
    assert_eq!(verdicts(&tune(&recording, "--grids 2 --dtype i64 --atol 1").0), "8 ok, 2 ok");
}

#[apply(on_cuda)]
fn proposed_shapes_are_possible_and_have_the_recorded_total_and_others(lab: &Lab) {
    let (report, _) = tune(&record(lab, "shapes unstrided", ""), "");
    let has = |total, status| {
        trials(&report)[1..].iter().any(|it| threads(it) == total && it["status"] == status)
    };
    assert!(has(1024, "ok") && has(2048, "ok") && has(512, "mismatch"), "{report}");
    assert!(!verdicts(&report).contains("invalid"));
}

#[apply(on_cuda)]
fn each_image_is_tried_in_its_own_shape_and_in_the_listed_ones(lab: &Lab) {
    let recording = record(lab, "shapes unstrided", "");
    // The same launch of a kernel that has a stride loop.
    record(lab, "shapes number 8", "");
    let (report, _) = tune(&recording, "--image recording-1 --grids 1");
    assert_eq!(verdicts(&report), "8 ok, 8 ok, 1 mismatch, 1 ok");
    assert_eq!(report["images"], json!([null, "recording-1"]));
    assert_eq!(report["trials"][3]["image_index"], 1);
    let (report, _) = tune(&recording, "--image recording-1 --no-recorded-image --grids 1");
    assert_eq!(verdicts(&report), "8 ok, 1 ok");
}

#[apply(on_cuda)]
fn a_killed_sweep_resumes_and_a_finished_one_starts_afresh(lab: &Lab) {
    let recording = record(lab, "tunable fickle", "");
    // The last grid hangs, so the sweep cannot end first.
    let line = "tune recording-0 --repetitions 2 --timeout 600 --grids 10..17,5";
    let mut running = Running::start(&mut lab.krec_command(line));
    running.signal_group_when(libc::SIGKILL, || journals(lab).concat().matches("}}\n").count() > 0);
    running.finish();
    let kept = journals(lab).concat().matches("}}\n").count();
    for resumed in [kept, 0] {
        let (report, _) = tune(&recording, "--timeout 600 --grids 10..19");
        assert_eq!((&report["resumed"], trials(&report).len()), (&json!(resumed), 11));
    }
}

#[apply(on_cuda)]
fn a_budget_stops_a_sweep(lab: &Lab) {
    let (report, run) =
        tune(&record(lab, "shapes unstrided", ""), "--grids 1..4 --budget 0.000001");
    assert_eq!((verdicts(&report), &report["untried"]), ("8 ok".into(), &json!(4)));
    run.says(&["4 candidates were not tried", "--budget"]);
}

#[apply(on_cuda)]
fn shards_merge_into_every_output_where_names_stay_text(lab: &Lab) {
    let recording = record(lab, "shapes unstrided", "");
    for index in 0..2 {
        let (mut report, run) = tune(&recording, &format!("--grids 6..10 --shard {index}/2"));
        assert_eq!(verdicts(&report), ["8 ok, 6 mismatch, 9 ok", "8 ok, 7 mismatch, 10 ok"][index]);
        run.says(&["lacks 1 of 2 shards"]);
        report["kernel"] = "=<b>\"a\",\x1b[2J".into();
        fs::write(lab.path(format!("part-{index}")), report.to_string()).unwrap();
    }
    let merged: Value = lab.krec("tune --json --merge part-0 part-1").is_quiet().json();
    assert_eq!((trials(&merged).len(), &merged["best"]["status"]), (5, &json!("ok")));

    let device = recording.only().device.name;
    let run = lab.krec("tune --merge part-0 part-1 --csv all.csv --svg all.svg");
    run.exits(0).shows(&["timed on", &device]).shows(&["5 trials: 3 ok, 2 mismatch"]);
    let [csv, svg] = ["all.csv", "all.svg"].map(|it| fs::read_to_string(lab.path(it)).unwrap());
    let is_row = |line: &&str| line.starts_with("\"'=<b>\"\"a\"\",") && line.contains(&device);
    assert_eq!(csv.lines().filter(is_row).count(), 5, "{csv}");
    assert!(svg.contains(&device) && svg.contains("&lt;b&gt;") && !svg.contains("<b>"));
    assert_eq!(svg.matches(">mismatch<").count(), 2);
    assert!(![run.stdout, csv, svg].concat().contains('\x1b'));
    assert!(lab.krec("tune --merge part-0 --csv -").stdout.starts_with("kernel,path,"));
    lab.krec("tune --merge part-0 part-0").refuses(2, &["shard 0/2", "twice"]);
    lab.krec("tune --merge all.csv").refuses(2, &["all.csv", "--json"]);
    lab.krec("tune --merge part-0 --csv part-0").refuses(2, &["part-0", "twice"]);
    lab.krec("tune --merge part-0 --grids 2").refuses(2, &["--merge", "--grids"]);
}

#[apply(on_cuda)]
fn a_recording_s_kernels_are_ranked_by_time_saved(lab: &Lab) {
    let recording = record(lab, "tunable mixed", "");
    let (mut ranked, _) = tune(&recording, "--grids 2");
    let all = ranked.as_array_mut().unwrap();
    let saved = |report: &Value| report["saved_ns"].as_u64().unwrap();
    assert!(all.len() == 2 && saved(&all[0]) >= saved(&all[1]));
    for report in all.iter() {
        let median = |trial: &str| report[trial]["median_ns"].as_u64().unwrap();
        let occurrences = report["occurrences"].as_u64().unwrap();
        assert_eq!(saved(report), occurrences * (median("recorded") - median("best")));
    }
    // The order follows the figures, whatever the simulator's clock gave.
    all[1]["saved_ns"] = json!(saved(&all[0]) + 1);
    let most = all[1]["kernel"].clone();
    fs::write(lab.path("ranked"), ranked.to_string()).unwrap();
    assert_eq!(lab.krec("tune --json --merge ranked").exits(0).json::<Value>()[0]["kernel"], most);
    lab.krec("tune --merge ranked").exits(0).shows(&["ranked by time saved"]);
}

#[apply(on_cuda)]
fn tolerances_that_let_an_idle_launch_pass_prove_nothing(lab: &Lab) {
    let recording = record(lab, "shapes in-place", "");
    let decision = |atol| {
        tune(&recording, &format!("--grids 1 --dtype i64 --atol {atol}")).0["decision"].take()
    };
    assert_eq!(decision(7), "unproven");
    assert_ne!(decision(6), "unproven");
}

#[apply(on_cuda)]
fn bad_lists_and_files_are_refused_before_anything_runs(lab: &Lab) {
    let recording = record(lab, "shapes unstrided", "");
    fs::write(lab.path("notes"), "mine").unwrap();
    for (flags, words) in [
        ("--grids 1,,2", ["--grids", "not a number"]),
        ("--blocks 64..32", ["--blocks", "ends before"]),
        ("--shared 0..8*2", ["--shared", "never grows"]),
        ("--grids 1..1000 --blocks 1..1000", ["1000000 candidates", "at most"]),
        ("--shard 2/2", ["--shard", "from 0"]),
        ("--repetitions 0", ["--repetitions", "0"]),
        ("--journal notes", ["notes", "something else"]),
        ("--journal recording-0/log.json", ["log.json", "would change"]),
        ("--csv nowhere/all.csv", ["cannot write", "all.csv"]),
        ("--csv - --json", ["--json", "stdout"]),
        ("--image absent.ptx", ["cannot read", "absent.ptx"]),
    ] {
        recording.krec(&format!("tune {flags}")).refuses(2, &words);
    }
    assert_eq!(fs::read_to_string(lab.path("notes")).unwrap(), "mine");
    lab.krec("tune").refuses(2, &["PATH"]);
}

//! Sharing the process: other preloaded tools, profilers, and libraries that bind past a preload.

use crate::prelude::*;

/// The program numbered an array from 10, and krec saw its allocation and its launch, once.
#[track_caller]
fn saw_it_all(lab: &Lab, recording: &Recording) {
    let descriptor = recording.holds_launches(&[0]).only();
    assert_eq!((descriptor.occurrences, pointee(&descriptor, 0).kind), (1, lab.plain_memory()));
    assert_eq!(descriptor.warnings, [""; 0]);
}

/// Records `program` with `tool` preloaded before the shim, and then after it. The tool must print
/// what it does without krec, which is `lines` lines.
#[track_caller]
fn beside<'a>(lab: &'a Lab, tool: &str, program: &str, lines: usize) -> [Recording<'a>; 2] {
    let tool = lab.program(&format!("company/{tool}.so")).remove(0).into_string().unwrap();
    let bare = Run::of(lab.program_command(program).env("LD_PRELOAD", &tool));
    assert_eq!(bare.exits(0).stdout.matches("the tool").count(), lines, "{bare}");
    let shim = lab.shim().into_os_string().into_string().unwrap();
    [[&tool, &shim], [&shim, &tool]].map(|[first, second]| {
        let settings = format!("KREC_COUNT=all LD_PRELOAD={first}:{second}");
        lab.record_unchecked(program, &settings).behaves_as(&bare)
    })
}

/// The words with which `routes` finds every function by `dlsym`.
fn by_dlsym(lab: &Lab) -> &'static str {
    if lab.vendor() == Vendor::LevelZero { "dlsym libze_loader.so.1" } else { "dlsym" }
}

#[apply(on_every_arena)]
fn another_wrapper_and_krec_each_see_every_call_once_in_either_order(lab: &Lab) {
    for finds in ["next", "handle"] {
        lab.set(&format!("WRAPPER_FINDS={finds}"));
        beside(lab, "wrapper", "shapes number 8", 2).iter().for_each(|one| saw_it_all(lab, one));
    }
}

#[apply(on_cuda)]
fn a_call_that_would_go_round_another_wrapper_still_does(lab: &Lab) {
    for program in ["routes dlsym", "routes resolver", "opener lazy shapes.so number 8"] {
        beside(lab, "wrapper", program, 0).iter().for_each(|one| saw_it_all(lab, one));
    }
}

#[apply(on_every_arena)]
fn another_wrapper_of_dlsym_and_krec_each_see_every_call_once(lab: &Lab) {
    let program = format!("routes {}", by_dlsym(lab));
    beside(lab, "dlsym-wrapper", &program, 2).iter().for_each(|one| saw_it_all(lab, one));
}

#[apply(on_cuda)]
fn another_wrapper_of_the_resolver_recognises_its_answers(lab: &Lab) {
    for recording in beside(lab, "dlsym-wrapper", "routes resolver", 2) {
        saw_it_all(lab, &recording);
        recording.gives_line("", 10, 1);
    }
}

#[apply(on_every_vendor)]
fn a_deep_bound_library_is_seen_however_it_reaches_the_driver(lab: &Lab) {
    let by_dlsym = format!("now routes.so {}", by_dlsym(lab));
    for words in ["now shapes.so number 8", "lazy shapes.so number 8", &by_dlsym] {
        saw_it_all(lab, &lab.record(&format!("opener {words}"), "KREC_COUNT=all"));
    }
}

#[apply(on_hip6)]
fn a_kernel_that_a_deep_bound_constructor_registers_verifies(lab: &Lab) {
    lab.record("opener now launches.so calls hipLaunchKernel", "").gives_line("", 7, 1);
}

#[apply(on_cuda)]
fn a_library_that_cannot_be_opened_gives_its_usual_error(lab: &Lab) {
    let recording = lab.record_any("opener now absent.so", "");
    recording.run.exits(1).is_quiet().shows(&["absent.so: cannot open"]);
}

#[apply(on_every_arena)]
fn a_driver_that_is_loaded_and_never_called_leaves_no_trace(lab: &Lab) {
    let recording = lab.record_any("opener now shapes.so no-such-scenario", "");
    assert_eq!(recording.run.stderr, lab.bare("opener now shapes.so no-such-scenario").stderr);
    assert!(!recording.path().exists());
}

#[apply(on_cuda)]
fn a_library_that_krec_came_too_late_for_is_named_once_and_in_the_capture(lab: &Lab) {
    let recording = lab.record("opener-gmon now,plain shapes.so number 8", "KREC_REPORT=0");
    let words = ["company/shapes.so", "bound to libcuda past krec"];
    recording.run.says(&words).says_once(&[]);
    let warnings = recording.only().warnings;
    assert!(matches!(&warnings[..], [one] if one.contains(words[0])), "{warnings:?}");
}

#[apply(on_level_zero)]
fn a_profiler_in_the_tracing_layer_sees_only_the_programs_calls(lab: &Lab) {
    lab.set("ZE_ENABLE_TRACING_LAYER=1");
    let [before, after] = beside(lab, "tracer", "shapes number 8", 2);
    saw_it_all(lab, &before);
    saw_it_all(lab, &after);
    after.gives_line("", 10, 1);
}

#[apply(on_hip6)]
fn a_profiler_may_call_the_runtime_from_its_callbacks(lab: &Lab) {
    let [before, after] = beside(lab, "tracer", "shapes number 8", 1);
    saw_it_all(lab, &before);
    saw_it_all(lab, &after);
    after.gives_line("", 10, 1);
}

#[apply(on_hip6)]
fn a_callback_that_waits_for_a_held_thread_costs_a_timeout_and_a_warning(lab: &Lab) {
    let tool = lab.program("company/tracer.so").remove(0);
    let preload = format!("LD_PRELOAD={}:{}", lab.shim().display(), tool.display());
    let settings = format!("{preload} TRACER_WAITS=1 KREC_TIMEOUT=1");
    let recording = lab.record_unchecked("shapes number 8", &settings);
    recording.run.exits(0).shows(&["sum 509500"]).says(&["other threads were let go"]);
    assert!(recording.only().warnings.iter().any(|one| one.contains("were let go")));
}

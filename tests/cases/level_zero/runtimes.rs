//! Programs on Intel's own runtimes: SYCL, OpenMP and dpnp.

use crate::grids::{FEW_TEAMS, numbers_at};
use crate::prelude::*;

/// What the launches of `sycl features` leave. All but the last have a stride loop.
const LINES: [(i64, i64); 7] = [(10, 1), (20, 2), (30, 3), (0, 4), (0, 5), (60, 6), (999, -1)];

/// Records and replays `sycl features`, which must have used this adapter and this kind of list.
#[track_caller]
fn sycl_replays(lab: &Lab, is_v2: bool, is_immediate: bool) {
    let [v2, immediate] = [is_v2, is_immediate].map(u8::from);
    lab.set(&format!(
        "SYCL_UR_USE_LEVEL_ZERO_V2={v2} UR_L0_USE_IMMEDIATE_COMMANDLISTS={immediate}"
    ));
    let recording = lab.record("sycl features", "");
    let Run { stdout, calls, .. } = &recording.run;
    assert_eq!(stdout.contains("Level-Zero V2"), is_v2, "{stdout}");

    let listed = recording.holds_launches(&[0, 1, 2, 3, 4, 5, 6]).list("");
    let mut warnings = listed.iter().flat_map(|one| &one.warnings);
    assert!(warnings.all(|warning| warning.contains("managed or pinned")), "{listed:#?}");
    assert_eq!(u64::from(listed[6].shared_bytes), BYTES);
    recording.gives_lines(&LINES);
    for &(groups, size) in FEW_TEAMS {
        let flags = format!("--kernel strided --save-output --grid {groups} --block {size}");
        let replay = recording.verifies(&flags);
        assert_eq!(replay.all.len(), 6);
        for (replayed, (first, step)) in replay.all.iter().zip(LINES) {
            assert_eq!((replayed.grid, replayed.block), ([groups, 1, 1], [size, 1, 1]));
            replayed.gave_line(first, step);
        }
    }
    // The one pointer to this kernel's input lies in shared memory.
    recording.gives_line("--kernel strided_shared --relocate", 20, 2);

    // An installed loader may be too old to log its calls.
    if calls.is_empty() {
        lab.needs_simulator();
    }
    assert_eq!(calls.contains("zeCommandQueueExecuteCommandLists"), !is_immediate, "{calls:?}");
}

#[apply(on_level_zero)]
fn sycl_replays_on_the_first_adapter_with_regular_lists(lab: &Lab) {
    sycl_replays(lab, false, false);
}

#[apply(on_level_zero)]
fn sycl_replays_on_the_first_adapter_with_immediate_lists(lab: &Lab) {
    sycl_replays(lab, false, true);
}

#[apply(on_level_zero)]
fn sycl_replays_on_the_second_adapter(lab: &Lab) {
    sycl_replays(lab, true, true);
}

// The neutral OpenMP cases are built so that their loops have a stride.
#[apply(on_level_zero)]
fn an_openmp_loop_with_a_work_item_for_each_iteration_needs_its_own_grid(lab: &Lab) {
    numbers_at(lab, "openmp-default number", &[]);
    let replay = lab.record("openmp-default number", "").replay("--verify --num-teams 2", 1);
    assert_eq!(replay.only().mismatch().argument, Some(0));
}

#[apply(on_level_zero)]
fn a_dpnp_expression_is_seen_through_the_launch_with_arguments(lab: &Lab) {
    // The hardware suite has a step of its own for the machine's Python.
    lab.needs_simulator();
    let Some(dpnp) = krec_test_tools::tool("dpnp") else { return };
    lab.search_first(&dpnp.join("lib"));
    lab.set("SYCL_UR_USE_LEVEL_ZERO_V2=1");
    let mut python = lab.command(dpnp.join("bin/python"));
    let run = Run::of(python.args(lab.program("expression.py")).env("LD_PRELOAD", lab.shim()));
    assert_eq!(run.exits(0).stdout, "sum 1508500\n");
    let launches = run.calls.iter().filter(|call| call.contains("AppendLaunch"));
    assert_eq!(Vec::from_iter(launches), ["zeCommandListAppendLaunchKernelWithArguments"]);

    // It numbers, multiplies and adds: the argument that each writes to, and the line it leaves.
    let results = [(0, 0, 1), (2, 0, 3), (2, 10, 3)];
    let recording = Recording::new(lab, "krec-out", run);
    let replay = recording.verifies("--save-output");
    let launches = recording.descriptors::<3>().into_iter().zip(&replay.all);
    for ((descriptor, replayed), (output, first, step)) in launches.zip(results) {
        let (buffer, offset) = pointer_in(&descriptor, output).captured().unwrap();
        replayed.saved_line(buffer, offset, first, step);
    }
}

#[apply(on_level_zero)]
fn a_sycl_kernel_prints_once_when_recorded_and_on_stderr_at_replay(lab: &Lab) {
    const LINE: &str = "element 999 is 1998";
    let recording = lab.record("sycl print", "");
    assert_eq!(recording.run.stdout, format!("{LINE}\n"));
    let replay = recording.verifies("--repetitions 2");
    assert_eq!(replay.run.lines_with(&[LINE]).len(), 2, "{}", replay.run);
}

//! Which launches are captured. `sequence mixed` launches, in this order:
//! `number`, `add`, `add`, `add` on another grid, `add`, `demo::scale<long>`, `add`.

use crate::prelude::*;

#[track_caller]
fn selects(lab: &Lab, settings: &str, launches: &[u64]) {
    for recording in lab.record_both_ways("sequence mixed", settings) {
        recording.holds_launches(launches);
    }
}

#[apply(on_every_vendor)]
fn the_first_launch_of_each_shape_is_captured_and_the_rest_are_counted(lab: &Lab) {
    let listed = lab.record("sequence mixed", "").list("");
    let counts: Vec<_> = listed.iter().map(|one| (one.launch_index, one.occurrences)).collect();
    assert_eq!(counts, [(0, 1), (1, 4), (3, 1), (5, 1)]);
}

#[apply(on_every_vendor)]
fn grid_block_and_shared_memory_each_make_a_new_shape(lab: &Lab) {
    let recording = lab.record("sequence shapes", "");
    assert_eq!(recording.descriptors().map(|one| one.occurrences), [2, 1, 1, 1]);
}

#[apply(on_every_vendor)]
fn kernel_is_searched_in_the_mangled_and_the_demangled_name(lab: &Lab) {
    selects(lab, "KREC_KERNEL=^add$|umb", &[0, 1, 3]);
    selects(lab, "KREC_KERNEL=demo::scale<long>", &[5]);
    selects(lab, "KREC_KERNEL=4demo5scale", &[5]);
}

#[apply(on_every_vendor)]
fn exclude_wins_over_kernel(lab: &Lab) {
    selects(lab, "KREC_EXCLUDE=demo::", &[0, 1, 3]);
    selects(lab, "KREC_KERNEL=add|number KREC_EXCLUDE=add", &[0]);
}

#[apply(on_every_vendor)]
fn skip_passes_over_launches_of_each_kernel_whatever_their_shape(lab: &Lab) {
    selects(lab, "KREC_SKIP=1", &[2, 3]);
    selects(lab, "KREC_SKIP=3", &[4]);
}

#[apply(on_every_vendor)]
fn count_is_per_kernel_and_shape(lab: &Lab) {
    selects(lab, "KREC_COUNT=2", &[0, 1, 2, 3, 5]);
    selects(lab, "KREC_COUNT=all", &[0, 1, 2, 3, 4, 5, 6]);
}

#[apply(on_every_vendor)]
fn launch_selects_by_index_instead_of_by_count(lab: &Lab) {
    selects(lab, "KREC_LAUNCH=4", &[4]);
    selects(lab, "KREC_LAUNCH=1-4", &[1, 2, 3, 4]);
    selects(lab, "KREC_LAUNCH=4-99 KREC_KERNEL=add", &[4, 6]);
}

#[apply(on_every_vendor)]
fn a_late_capture_holds_the_work_of_the_launches_before_it(lab: &Lab) {
    lab.record("sequence mixed", "KREC_LAUNCH=6").gives_line("", 25, 2);
}

#[apply(on_every_vendor)]
fn max_ends_capturing_but_not_counting(lab: &Lab) {
    for recording in lab.record_both_ways("sequence mixed", "KREC_MAX=2") {
        assert_eq!(recording.descriptors().map(|one| one.occurrences), [1, 4]);
    }
}

#[apply(on_every_vendor)]
fn device_selects_by_ordinal(lab: &Lab) {
    lab.simulate("SIM_DEVICES=2");
    lab.record("sequence two-devices", "").holds_launches(&[0, 1]).verifies("");
    for recording in lab.record_both_ways("sequence two-devices", "KREC_DEVICE=1") {
        assert_eq!(recording.holds_launches(&[1]).list("")[0].device, 1);
    }
}

#[apply(on_every_vendor)]
fn another_rank_gets_no_arena_file_or_message(lab: &Lab) {
    let chosen = lab.record("shapes number 8", "KREC_ARENA=on RANK=0 WORLD_SIZE=2");
    let other = lab.record("shapes number 8", "KREC_ARENA=on RANK=1 WORLD_SIZE=2");
    assert_eq!(pointee(&chosen.only(), 0).kind, lab.plain_memory());
    assert_ne!(other.run.note("data"), chosen.run.note("data"));
    other.run.is_quiet();
    assert!(!other.path().exists());
}

#[apply(on_every_vendor)]
fn rank_selects_by_each_launchers_variables(lab: &Lab) {
    for settings in [
        "KREC_RANK=3 OMPI_COMM_WORLD_RANK=3 OMPI_COMM_WORLD_SIZE=4",
        "KREC_RANK=0,2-3 SLURM_PROCID=3 SLURM_STEP_NUM_TASKS=4",
        "KREC_RANK=all RANK=3 WORLD_SIZE=4",
    ] {
        for recording in lab.record_both_ways("shapes in-place", settings) {
            assert_eq!(recording.only().process.rank, 3);
        }
    }
}

/// The device runs as many kernels, and sends the host as many bytes, as it does without krec.
#[track_caller]
fn costs_the_device_nothing<'a>(lab: &'a Lab, program: &str, settings: &str) -> Recording<'a> {
    let (counts, arena) = if lab.vendor().copies_with_kernels() {
        (&["launches"][..], "off")
    } else {
        (&["launches", "bytes_to_host"][..], "auto")
    };
    let work = || Vec::from_iter(counts.iter().map(|name| lab.statistic(name)));
    lab.keep_statistics();
    lab.bare(program).exits(0);
    let bare = work();
    let recording = lab.record(program, &format!("{settings} KREC_ARENA={arena}"));
    assert_eq!(work(), bare, "{counts:?}");
    recording
}

#[apply(on_every_vendor)]
fn memory_none_lists_launches_and_reads_nothing_from_the_device(lab: &Lab) {
    for recording in lab.record_both_ways("memory two-large", "KREC_MEMORY=none") {
        let listed = &recording.list("")[0];
        assert_eq!((listed.status.as_str(), listed.memory_bytes), ("no-memory", 0));
        recording.krec("replay").refuses(2, &["KREC_MEMORY"]);
    }
    costs_the_device_nothing(lab, "memory two-large", "KREC_MEMORY=none");
}

#[apply(on_every_vendor)]
fn launches_that_are_not_selected_cost_the_device_nothing(lab: &Lab) {
    costs_the_device_nothing(lab, "sequence mixed", "KREC_KERNEL=no_such_kernel")
        .holds_launches(&[]);
}

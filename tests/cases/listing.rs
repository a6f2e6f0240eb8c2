//! `krec list`, and the filters that it shares with `krec replay`.

use std::fs;

use crate::prelude::*;

#[apply(on_every_vendor)]
fn an_entry_describes_the_launch_and_its_process(lab: &Lab) {
    let recording = lab.record("shapes number 8", "");
    let listed = recording.list("").pop().unwrap();
    assert_eq!(lab.path(&listed.path), recording.captures()[0].path);
    assert_eq!((listed.api.as_str(), listed.kernel.as_str()), (lab.vendor().name(), "number"));
    assert_eq!((listed.grid, listed.block, listed.shared_bytes), ([8, 1, 1], [128, 1, 1], 0));
    assert_eq!((listed.launch_index, listed.occurrences, listed.memory_bytes), (0, 1, BYTES));
    assert_eq!(
        (listed.status.as_str(), listed.symptom, listed.warnings),
        ("complete", None, vec![])
    );
    assert_eq!((listed.pid, listed.rank, listed.device), (recording.run.pid, 0, 0));
    assert_eq!(listed.host, fs::read_to_string("/proc/sys/kernel/hostname").unwrap().trim_end());
}

#[apply(on_every_vendor)]
fn the_table_has_each_kernel_by_its_readable_name(lab: &Lab) {
    let run = lab.record("sequence mixed", "").krec("list");
    run.exits(0).is_quiet().shows(&["number", "complete"]).shows(&["demo::scale<long>"]);
}

#[apply(on_every_vendor)]
fn filters_narrow_list_and_replay_alike(lab: &Lab) {
    let recording = lab.record("sequence mixed", "KREC_RANK=2 RANK=2 WORLD_SIZE=4");
    for (flags, launches) in [
        ("", &[0, 1, 3, 5][..]),
        ("--kernel ^add$", &[1, 3]),
        ("--kernel demo::scale", &[5]),
        ("--launch 3", &[3]),
        ("--kernel add --launch 1 --rank 2", &[1]),
    ] {
        let listed = recording.list(flags);
        assert_eq!(listed.iter().map(|one| one.launch_index).collect::<Vec<_>>(), launches);
        let replayed = recording.verifies(flags).all.into_iter().map(|one| one.path);
        assert!(replayed.eq(listed.iter().map(|one| lab.path(&one.path))), "{flags}");
    }
}

#[apply(on_every_vendor)]
fn replay_refuses_filters_that_leave_nothing(lab: &Lab) {
    let recording = lab.record("shapes in-place", "");
    for flags in ["--kernel number", "--launch 1", "--rank 1"] {
        recording.krec(&format!("replay --verify {flags}")).refuses(2, &[&recording.name]);
    }
}

#[apply(on_every_vendor)]
fn a_descriptor_is_a_path_too(lab: &Lab) {
    let recording = lab.record("sequence mixed", "");
    let path = &recording.captures()[2].path;
    let listed: Vec<Listed> = Run::of(lab.krec_command("list --json").arg(path)).exits(0).json();
    assert_eq!(listed.iter().map(|one| one.launch_index).collect::<Vec<_>>(), [3]);
    let mut beside = lab.krec_command("replay --verify");
    Run::of(beside.arg(path.file_name().unwrap()).current_dir(recording.path())).exits(0);
}

#[apply(on_every_vendor)]
fn listing_needs_no_driver_and_replay_says_that_it_does(lab: &Lab) {
    let recording = lab.record("shapes in-place", "");
    lab.remove_driver();
    assert_eq!(recording.list("").len(), 1);
    recording.krec("replay").refuses(3, &[lab.vendor().library()]);
}

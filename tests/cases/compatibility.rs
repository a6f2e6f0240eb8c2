//! Captures that earlier versions stored still list and replay. Never record a fixture again: add
//! one.

use std::path::Path;

use crate::prelude::*;

/// The vendor's captures of format 1, which must list as `expected`: kernel, occurrences, status.
fn format_1<'a>(lab: &'a Lab, expected: &[(&str, u64, &str)]) -> Recording<'a> {
    lab.needs_simulator();
    let folder = format!("fixtures/format-1/{}-simulated", lab.vendor().name());
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder);
    let linked = Run::of(lab.command("ln").arg("-s").arg(fixtures).arg("stored"));
    let stored = Recording::new(lab, "stored", linked);
    let listed = stored.list("");
    let summary = listed.iter().map(|one| (&*one.kernel, one.occurrences, &*one.status));
    assert_eq!(summary.collect::<Vec<_>>(), expected);
    stored
}

#[apply(on_cuda)]
fn format_1_lists_and_replays(lab: &Lab) {
    let stored = format_1(
        lab,
        &[
            ("saxpy", 3, "complete"),
            ("twice", 1, "complete"),
            ("follow_globals", 1, "complete"),
            ("add_section", 1, "complete"),
            ("scatter", 1, "faulted"),
        ],
    );
    stored.verifies("--kernel saxpy|twice|follow_globals|add_section");
    stored.verifies("--kernel saxpy|follow_globals|add_section --relocate --grid 3");
    assert_eq!(stored.replay("--kernel scatter", 4).only().reproduced, Some(true));
}

/// These were recorded on ROCm 6.3, with the arena.
#[apply(on_hip)]
fn format_1_of_hip_lists_and_replays(lab: &Lab) {
    let stored = format_1(
        lab,
        &[
            ("combine", 1, "complete"),
            ("number_in_64s", 2, "complete"),
            ("follow_globals", 1, "complete"),
            ("scatter", 1, "faulted"),
        ],
    );
    assert_eq!(stored.list("--kernel number_in_64s")[0].work_items, Some([650, 1, 1]));
    stored.verifies("--kernel number_in_64s|follow_globals");
    stored.gives_line("--kernel combine --relocate --grid 3", 42, 3);
    assert_eq!(stored.replay("--kernel scatter", 4).only().reproduced, Some(true));
}

#[apply(on_level_zero)]
fn format_1_of_level_zero_lists_and_replays(lab: &Lab) {
    let specialized = ("number_specialized", 1, "complete");
    let stored = format_1(
        lab,
        &[
            specialized,
            specialized,
            specialized,
            ("number_linked", 1, "complete"),
            ("follow_globals", 1, "complete"),
            ("reverse_tiles", 1, "complete"),
            ("scatter", 1, "faulted"),
        ],
    );
    stored.verifies("--kernel specialized|follow_globals|reverse_tiles");
    stored.gives_line("--kernel linked --relocate --grid 3", 10, 3);
    assert_eq!(stored.replay("--kernel scatter", 4).only().reproduced, Some(true));
}

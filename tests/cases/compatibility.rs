//! Captures that earlier versions stored still list and replay. Never record a fixture again: add one.

use std::path::Path;

use crate::prelude::*;

#[apply(on_cuda)]
fn format_1_lists_and_replays(lab: &Lab) {
    lab.needs_simulator();
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/format-1/cuda-simulated");
    let linked = Run::of(lab.command("ln").arg("-s").arg(fixtures).arg("stored"));
    let stored = Recording::new(lab, "stored", linked);
    let listed = stored.list("");
    let summary = listed.iter().map(|one| (&*one.kernel, one.occurrences, &*one.status));
    assert_eq!(
        summary.collect::<Vec<_>>(),
        [
            ("saxpy", 3, "complete"),
            ("twice", 1, "complete"),
            ("follow_globals", 1, "complete"),
            ("add_section", 1, "complete"),
            ("scatter", 1, "faulted"),
        ]
    );
    stored.verifies("--kernel saxpy|twice|follow_globals|add_section");
    stored.verifies("--kernel saxpy|follow_globals|add_section --relocate --grid 3");
    assert_eq!(stored.replay("--kernel scatter", 4).only().reproduced, Some(true));
}

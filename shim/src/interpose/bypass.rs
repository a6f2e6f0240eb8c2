//! Names what can still reach a driver past the hooks.

use std::collections::BTreeSet;

use parking_lot::Mutex;

use super::{LIBRARIES, Library, Loaded};
use crate::objects::{self, Symbols};

const CONSEQUENCE: &str = "its launches, allocations and writes are not seen";

/// A warning for each such library so far. Each is said on stderr when it is first found.
pub fn warnings() -> Vec<String> {
    /// With the number of loads up to which they are complete.
    static KNOWN: Mutex<(u64, BTreeSet<String>)> = Mutex::new((0, BTreeSet::new()));
    let in_use = || LIBRARIES.into_iter().filter_map(|it| Some((it, it.loaded.get()?)));
    // A driver that has come into use is news too.
    let state = objects::loads() + in_use().count() as u64;
    let mut found = Vec::new();
    if KNOWN.lock().0 != state {
        for (library, loaded) in in_use().filter(|(library, _)| library.swap_by_name.is_none()) {
            found.extend(find(library, loaded));
        }
    }
    let mut known = KNOWN.lock();
    known.0 = state;
    for warning in found {
        if known.1.insert(warning.clone()) {
            log::warn!("{warning}");
        }
    }
    known.1.iter().cloned().collect()
}

fn find(library: &Library, loaded: &Loaded) -> Vec<String> {
    let real: BTreeSet<_> = loaded.real.iter().copied().filter(|&real| real != 0).collect();
    let (Some(&first), Some(&last)) = (real.first(), real.last()) else { return Vec::new() };
    let driver = library.stem();
    let is_bound = |object: &Symbols| {
        let mut targets = object.import_slots().map(|slot| slot.get());
        targets.any(|target| (first..=last).contains(&target) && real.contains(&target))
    };
    let mut found = Vec::new();
    objects::each(|object| {
        let path = object.path.to_string_lossy();
        let path = if path.is_empty() { "the program".into() } else { path };
        if object.holds(first) {
            found.extend(loaded.refused.then(|| {
                format!(
                    "the system does not let krec redirect {path}, so a library that is opened \
                     with RTLD_DEEPBIND, or another preloaded tool, can call it unseen"
                )
            }));
        } else if library.is_named_by(object) {
            found.push(format!("{path} is a second {driver}, and {CONSEQUENCE}"));
        } else if is_bound(object) {
            found.push(format!("{path} is bound to {driver} past krec, and {CONSEQUENCE}"));
        }
    });
    found
}

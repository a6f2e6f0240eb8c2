//! Keeps a cache within its limit. Other jobs do the same at once, so no failure here is an error.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::fs;
use std::path::Path;
use std::time::{Duration, SystemTime};

use crate::{Size, store};

/// A job may have every pack open.
const MOST_PACKS: usize = 256;
/// A job whose folder has not changed for this long was killed.
const ABANDONED: Duration = Duration::from_secs(7 * 24 * 3600);

pub struct Pack {
    pub name: String,
    size: Size,
    used: SystemTime,
}

/// The packs of a cache, the last used first.
pub fn packs(directory: &Path) -> Vec<Pack> {
    let files = fs::read_dir(store::folder(directory)).into_iter().flatten().flatten();
    let packs = files.filter_map(|file| {
        let name = file.file_name().to_str()?.strip_suffix(".pack")?.to_owned();
        let [data, index] = store::files(directory, &name).map(fs::metadata);
        let data = data.ok()?;
        let used = index.as_ref().unwrap_or(&data).modified().ok()?;
        Some(Pack { name, size: Size(data.len()), used })
    });
    let mut packs: Vec<_> = packs.collect();
    packs.sort_by_key(|pack| Reverse(pack.used));
    packs
}

pub fn to_limit(directory: &Path, limit: Size, spared: &HashSet<&str>) {
    let packs = packs(directory);
    let (mut size, mut count) = (packs.iter().map(|pack| pack.size).sum::<Size>(), packs.len());
    // A job links its new pack before it writes there, and until then would lose it.
    let is_new = |pack: &Pack| pack.size == Size::ZERO && !is_abandoned(pack.used);
    for pack in packs.iter().rev().filter(|pack| !spared.contains(&*pack.name) && !is_new(pack)) {
        if size <= limit && count <= MOST_PACKS {
            break;
        }
        for file in store::files(directory, &pack.name).iter().rev() {
            let _ = fs::remove_file(file);
        }
        (size, count) = (size - pack.size, count - 1);
    }
}

fn is_abandoned(changed: SystemTime) -> bool {
    changed.elapsed().is_ok_and(|age| age > ABANDONED)
}

pub fn abandoned_jobs(jobs: &Path) {
    for job in fs::read_dir(jobs).into_iter().flatten().flatten() {
        let changed = job.metadata().and_then(|about| about.modified());
        if changed.is_ok_and(is_abandoned) {
            let _ = fs::remove_dir_all(job.path());
        }
    }
}

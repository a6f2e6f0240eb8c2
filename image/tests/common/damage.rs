//! Damages images at random, and checks that reading them neither panics nor allocates much.

use std::fs;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed, TestRunner};

/// The most virtual memory that this process has had, in KiB. Untouched allocations count.
fn peak_memory() -> u64 {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmPeak:")).unwrap();
    line.trim().trim_end_matches(" kB").parse().unwrap()
}

/// The body of a test whose name has `damage_causes_no_panic` in it. `exercise` makes every call
/// on an image, and says whether the image was taken.
///
/// The test harness runs other tests beside that one, so the peak is measured in a child process.
pub fn check(images: fn() -> Vec<Option<Vec<u8>>>, exercise: fn(&[u8]) -> bool) {
    const CHILD: &str = "IMAGE_TEST_CHILD";
    if std::env::var_os(CHILD).is_none() {
        let mut child = std::process::Command::new(std::env::current_exe().unwrap());
        let child = child.arg("damage_causes_no_panic").env(CHILD, "1").output().unwrap();
        let report = String::from_utf8_lossy(&child.stdout);
        eprint!("{}", String::from_utf8_lossy(&child.stderr));
        return assert!(child.status.success() && report.contains("1 passed"), "{report}");
    }
    let images = images();
    let before = peak_memory();
    for image in images.into_iter().flatten() {
        assert!(exercise(&image));
        let refused = std::cell::Cell::new(0);
        // Headers are at the start and ELF's tables at the end, so those get more of the damage.
        let length = image.len();
        let place = prop_oneof![0..160_usize, 0..length, length.saturating_sub(3000)..length];
        let byte = prop_oneof![any::<u8>(), select(&b"\0\xff\x3f{}[](),;\"9"[..])];
        let damage =
            (vec((place, byte, 1..9_usize), 1..4), prop::option::weighted(0.1, any::<Index>()));
        let config = Config {
            cases: 1000,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Config::default()
        };
        let outcome = TestRunner::new(config).run(&damage, |(edits, cut)| {
            let mut image = image.clone();
            for (place, byte, run) in edits {
                image[place..length.min(place + run)].fill(byte);
            }
            image.truncate(cut.map_or(length, |cut| cut.index(length)));
            refused.set(refused.get() + usize::from(!exercise(&image)));
            Ok(())
        });
        outcome.unwrap();
        assert!(refused.get() > 100, "only {} damaged images were refused", refused.get());
    }
    assert!(peak_memory() - before < 256 << 10, "memory grew by {} KiB", peak_memory() - before);
}

//! Damaged images give errors: never a panic, and never a huge allocation.

use std::fs;

use krec_image::cuda;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::build::{ptxas, sample_fatbin, sample_ptx, source};

/// The most virtual memory that this process has had, in KiB. Untouched allocations count.
fn peak_memory() -> u64 {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmPeak:")).unwrap();
    line.trim().trim_end_matches(" kB").parse().unwrap()
}

/// Makes every call on `image`, and says whether `read` took it.
fn exercise(image: &[u8]) -> bool {
    let rest = |offset| image.get(offset..).unwrap_or_default();
    _ = cuda::extent(|offset, length| rest(offset).get(..length).unwrap_or_default());
    _ = (cuda::cubin_sm(image), cuda::embedded_ptx(image));
    cuda::read(image, 80).is_ok() & cuda::read(image, 90).is_ok()
}

/// The test harness runs other tests beside this one, so the peak is measured in a child process.
#[test]
fn damage_causes_no_panic_and_no_huge_allocation() {
    const CHILD: &str = "IMAGE_TEST_CHILD";
    if std::env::var_os(CHILD).is_none() {
        let mut child = std::process::Command::new(std::env::current_exe().unwrap());
        let child = child.arg("damage_causes_no_panic").env(CHILD, "1").output().unwrap();
        let report = String::from_utf8_lossy(&child.stdout);
        eprint!("{}", String::from_utf8_lossy(&child.stderr));
        return assert!(child.status.success() && report.contains("1 passed"), "{report}");
    }
    let Some(ptx) = sample_ptx() else { return };
    let images = [
        fs::read(source("awkward.ptx")).ok(),
        ptxas("-arch=sm_80 -c -lineinfo", ptx),
        sample_fatbin("speed"),
        sample_fatbin("size"),
    ];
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

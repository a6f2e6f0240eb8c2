//! Kernels from the real compilers, against results computed on the host.

use std::process::Command;
use std::sync::OnceLock;

use krec_sim_ptx::{FaultKind, Launch};
use krec_test_tools::tool;

use crate::device::{Device, words};
use crate::toolchain::{nvcc, openmp, output, source};

#[test]
fn arithmetic_and_calls_agree_with_the_host() {
    let Some(cuda) = tool("cuda13") else { return };
    let folder = tempfile::tempdir().unwrap();
    let host = folder.path().join("host");
    output(
        Command::new("c++")
            .args(["-Wall", "-Wextra", "-Werror", "-frounding-math", "-xc++", "-isystem"])
            .args([cuda.join("cuda/include"), source("portable.cu"), "-o".into(), host.clone()]),
    );
    let expected = words(&output(&mut Command::new(host)));
    assert!(expected.iter().any(|word| *word != 0));
    for flag in ["-O3", "-G"] {
        let mut device = Device::load(&[nvcc("portable.cu", &[flag]).unwrap()]);
        let actual = device.output("portable", 3, 50, expected.len()).unwrap();
        for (actual, expected) in actual.chunks(3).zip(expected.chunks(3)) {
            let [line, tolerance, bits] = *expected else { panic!("a result is three words") };
            assert!(
                actual[0] == line && actual[2].abs_diff(bits) <= tolerance,
                "{flag}: line {line} gave {:#x}, and on the host {bits:#x}",
                actual[2]
            );
        }
    }
}

/// `parallel.cu`, optimised and not.
fn parallel() -> impl Iterator<Item = Device> {
    static BUILDS: OnceLock<[String; 2]> = OnceLock::new();
    let build = || ["-O3", "-G"].map(|flag| nvcc("parallel.cu", &[flag]).unwrap());
    let builds = tool("cuda13").map(|_| BUILDS.get_or_init(build));
    builds.into_iter().flatten().map(|ptx| Device::load(&[ptx]))
}

#[test]
fn a_three_dimensional_launch_scans_in_shared_memory() {
    for mut device in parallel() {
        let out = device.zeros(12 * 60);
        let launch = device.launch("scan", 1, 1, &[out]);
        let (grid, block) = ([2, 3, 2], [5, 4, 3]);
        device.run(Launch { grid, block, dynamic_shared_bytes: 480, ..launch.clone() }).unwrap();
        let expected = (0..12 * 60).map(|i| (0..=i % 60).map(|k| i / 60 * 60 + 59 - k).sum());
        assert_eq!(device.words(out), expected.collect::<Vec<u64>>());
        let short = device.run(Launch { grid, block, dynamic_shared_bytes: 472, ..launch });
        assert_eq!(short.unwrap_err().kind, FaultKind::IllegalAddress);
    }
}

#[test]
fn warp_operations_see_their_members_under_divergence() {
    for mut device in parallel() {
        for (actual, id) in device.output("warps", 1, 64, 15 * 64).unwrap().chunks(15).zip(0u64..) {
            let (thirds, others): (Vec<u64>, _) =
                (id / 32 * 32..).take(32).partition(|other| other % 3 == 0);
            let mask = |ids: &[u64]| ids.iter().map(|id| 1 << (id % 32)).sum::<u64>();
            let expected = [
                id / 8 * 8 + 3,
                if id % 16 >= 2 { id - 2 } else { id },
                if id % 8 + 5 < 8 { id + 5 } else { id },
                (id ^ 1) << 32,
                mask(&thirds),
                if id < 32 { 1 + 4 } else { 2 },
                0xf << (id % 32 / 4 * 4),
                if id < 32 { 0xffff_ffff + 1 } else { 0 },
                if id % 3 == 0 { mask(&thirds) } else { others.last().unwrap() - 10 },
                if id % 3 == 0 { thirds.iter().sum() } else { mask(&others) },
                0xffff_ffff,
                22,
                2,
                id / 4 * 4 + 1,
                50,
            ];
            assert_eq!(actual, expected, "thread {id}");
        }
    }
}

#[test]
fn atomics_count_and_a_spin_lock_excludes() {
    for mut device in parallel() {
        let expected = [3 * 40 * 40, 2 * 39, 30f64.to_bits(), (1 << 40) - 1];
        assert_eq!(device.output("atomics", 3, 40, 4).unwrap(), expected);
    }
}

#[test]
fn only_a_cooperative_grid_can_synchronise() {
    for mut device in parallel() {
        let out = device.zeros(60);
        let launch = device.launch("whole_grid", 20, 3, &[out]);
        device.run(Launch { cooperative: true, ..launch.clone() }).unwrap();
        assert!(device.words(out).into_iter().eq((0..60).rev()));
        assert_eq!(device.run(launch).unwrap_err().kind, FaultKind::Trap);
    }
}

#[test]
fn a_kernel_allocates_prints_and_asserts() {
    for mut device in parallel() {
        assert_eq!(device.output("heap", 1, 3, 3).unwrap(), [1, 2, 3]);
        let fault = device.output("prints", 1, 1, 1).unwrap_err();
        assert_eq!(fault.kind, FaultKind::Assert);
        assert!(fault.message.contains("assertion `*out == 1` failed"), "{fault}");
        assert_eq!(
            device.printed,
            "-1     2|ff   |010 +1099511627776 -07 z ab   4%\n\
             1.500000 -0002.35 1.2e+04 100000 1e+06 1.5E-05 0   inf\n"
        );
    }
}

#[test]
fn openmp_regions_run_on_llvms_device_runtime() {
    for optimisation in ["-O0", "-O2"] {
        let Some(modules) = openmp("offload.c", optimisation) else { return };
        let mut device = Device::load(&modules);
        let mut run = |name, teams, threads, words| {
            // `KernelLaunchEnvironmentTy`: two counters, and a buffer for reductions across teams.
            let (out, scratch) = (device.zeros(words), device.zeros(1024));
            let environment = device.memory.add([0, scratch].map(u64::to_le_bytes).concat());
            device.run(device.launch(name, teams, threads, &[environment, out])).unwrap();
            device.words(out)
        };
        for (teams, threads) in [(1, 1), (2, 32), (9, 64)] {
            assert!(run("_fill_", teams, threads, 1000).into_iter().eq(10..1010));
            assert_eq!(run("_reduce_", teams, threads, 1), [509_500]);
        }
        let expected = (0..300).map(|i| i / 100 * 1000 + i % 100);
        assert_eq!(run("_nested_", 2, 96, 300), expected.collect::<Vec<_>>());
        assert_eq!(device.printed, "row 1\n");
    }
}

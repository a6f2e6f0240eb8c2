//! The rules of the simulated AMD device, seen through AMD's runtimes.

mod stage;

use std::fs;

use libc::{SIGABRT, SIGSEGV};
use stage::{Played, both_runtimes, new_runtime, script};

const TWO_DEVICES: (&str, &str) = ("SIM_DEVICES", "2");

/// Tests in which a scene checks the rule itself, on both runtimes.
macro_rules! scenes {
    ($($name:ident: $scene:literal $(, $switch:expr)*;)*) => {$(
        #[test]
        fn $name() {
            for stage in both_runtimes() {
                stage.play($scene, &[$($switch),*]).passes();
            }
        }
    )*};
}

scenes! {
    kernels_copies_and_fills_run: "compute";
    device_memory_is_limited: "device-limit", ("SIM_MEMORY", "268435456");
    pinned_memory_is_limited: "host-limit", ("SIM_HOST_MEMORY", "268435456");
    kernels_may_wait_for_the_host_and_for_each_other: "take-turns";
    events_measure_time: "time";
    a_peer_reaches_memory_once_it_has_access: "peer", TWO_DEVICES;
    a_forked_child_is_refused_and_harms_nothing: "fork";
}

#[test]
fn devices_say_that_they_are_simulated_and_have_their_own_addresses() {
    for stage in both_runtimes() {
        assert_eq!(
            stage.play("describe", &[TWO_DEVICES, ("SIM_GFX", "gfx908")]).passes(),
            "Simulated gfx908 device, gfx908, bus 1\nSimulated gfx908 device, gfx908, bus 2\n"
        );
    }
}

/// These are lower bounds, which no slow machine can break.
#[test]
fn kernels_are_held_back() {
    for stage in both_runtimes() {
        for (delay, microseconds) in [("0", 300), ("40", 40_000)] {
            let latency = stage.play("latency", &[("SIM_DELAY_MS", delay)]).passes();
            assert!(latency.parse::<u64>().unwrap() >= microseconds, "{latency}");
        }
    }
}

#[test]
fn the_host_reads_device_memory_only_through_a_large_bar() {
    for stage in both_runtimes() {
        stage.play("host-reads", &[]).dies(SIGSEGV, "");
        assert_eq!(stage.play("host-reads", &[("SIM_LARGE_BAR", "1")]).passes(), "5\n");
    }
}

#[test]
fn fresh_memory_is_sparse_junk_at_new_addresses() {
    for stage in both_runtimes() {
        assert_ne!(stage.play("fresh", &[]).passes(), stage.play("fresh", &[]).passes());
    }
}

#[test]
fn the_runtime_reports_a_bad_access_and_aborts() {
    for stage in both_runtimes() {
        stage.play("stray", &[]).dies(SIGABRT, "on address 0x123456000. Reason: Page not present");
        stage.play("pageable", &[]).dies(SIGABRT, "Memory access fault by GPU node-1");
        stage.play("stranger", &[TWO_DEVICES]).dies(SIGABRT, "Memory access fault by GPU node-2");
    }
}

#[test]
fn a_kernel_wakes_the_host_to_print() {
    for stage in both_runtimes() {
        assert_eq!(stage.play("greet", &[]).passes(), "kernel 42\n");
    }
}

#[test]
fn a_trap_is_a_queue_error() {
    for stage in both_runtimes() {
        stage.play("trap", &[]).dies(SIGABRT, "HSA_STATUS_ERROR_EXCEPTION");
    }
}

#[test]
fn virtual_memory_needs_a_new_driver_a_mapping_and_the_right_access() {
    let Some(stage) = new_runtime() else { return };
    stage.play("mapped", &[]).passes();
    stage.play("mapped", &[("SIM_VMM", "0")]).exits(1, "hipMemAddressReserve");
    stage.play("unmapped", &[]).dies(SIGABRT, "0x3b0000000000. Reason: Page not present");
    stage.play("read-only", &[]).dies(SIGABRT, "0x3b0000000000. Reason: Write access");
}

#[test]
fn statistics_count_launches_memory_and_mappings() {
    let Some(stage) = new_runtime() else { return };
    let file = tempfile::NamedTempFile::new().unwrap();
    let counts = |scene| {
        stage.play(scene, &[("SIM_STATS", file.path().to_str().unwrap())]).passes();
        let json: serde_json::Value = serde_json::from_reader(file.reopen().unwrap()).unwrap();
        ["launches", "peak_device_bytes", "map_calls"].map(|name| json[name].as_u64().unwrap())
    };
    assert!(matches!(counts("describe"), [0, ..0x20_0000, 0]));
    assert!(matches!(counts("mapped"), [(2..), (0x20_0000..), 1]));
}

#[test]
fn a_bad_switch_is_named() {
    for stage in both_runtimes() {
        stage.play("describe", &[("SIM_DEVICES", "many")]).exits(1, "SIM_DEVICES=many is not");
    }
    Played::from(script("7").arg("true")).exits(2, "SIM_ROCM=7 is not");
}

#[test]
fn the_runtimes_kernels_are_compiled_once_and_again_after_damage() {
    for stage in both_runtimes() {
        let cache = tempfile::tempdir().unwrap();
        let play = || {
            stage.play("compute", &[("SIM_CACHE", cache.path().to_str().unwrap())]).passes();
            let entries = fs::read_dir(&cache).unwrap().map(|entry| entry.unwrap().path());
            let mut entries: Vec<_> =
                entries.map(|path| (path.metadata().unwrap().modified().unwrap(), path)).collect();
            entries.sort();
            entries
        };
        let first = play();
        assert_eq!(play(), first);
        let (_, last) = first.last().expect("the cache holds something");
        let whole = fs::read(last).unwrap();
        fs::write(last, &whole[..whole.len() / 2]).unwrap();
        play();
        assert_eq!(fs::read(last).unwrap(), whole);
    }
}

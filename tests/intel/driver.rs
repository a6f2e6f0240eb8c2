//! Intel's own driver 22.43, whose tables are those of version 1.3. It starts without a GPU when it
//! is told to write its commands to a file; it then runs none, so the programs' own checks fail.

use krec_test_tools::tool;
use krec_tests::{Lab, Recording, Run, on_level_zero};
use macro_rules_attribute::apply;

/// Records `program` on that driver, where it must end as it does without krec.
fn record<'a>(lab: &'a Lab, program: &str, settings: &[(&str, &str)]) -> Option<Recording<'a>> {
    lab.needs_simulator();
    let libraries = tool("intel-gpu")?.join("usr/lib/x86_64-linux-gnu");
    let path = Run::of(lab.command("printenv").arg("LD_LIBRARY_PATH")).exits(0).stdout.clone();
    let command = || {
        let mut command = lab.program_command(program);
        command.env("LD_LIBRARY_PATH", format!("{}:{}", path.trim(), libraries.display()));
        command.env("ZE_ENABLE_ALT_DRIVERS", libraries.join("libze_intel_gpu.so.1")).envs([
            ("NEOReadDebugKeys", "1"),
            ("SetCommandStreamReceiver", "1"),
            ("ProductFamilyOverride", "tgllp"),
        ]);
        command
    };
    let bare = Run::of(&mut command());
    let run = Run::of(command().env("LD_PRELOAD", lab.shim()).envs(settings.iter().copied()));
    assert_eq!(run.status, bare.status, "{run}");
    Some(Recording::new(lab, "krec-out", run))
}

#[apply(on_level_zero)]
fn a_launch_is_seen_with_its_shape_and_arguments(lab: &Lab) {
    let Some(recording) = record(lab, "shapes number 8", &[("KREC_MEMORY", "none")]) else {
        return;
    };
    let descriptor = recording.only();
    assert_eq!((&*descriptor.kernel, &*descriptor.device.driver_version), ("number", "1.3.24595"));
    assert_eq!((descriptor.shape.grid.0, descriptor.shape.block.0), ([8, 1, 1], [128, 1, 1]));
    let values: Vec<_> = descriptor.arguments.iter().map(|argument| &argument.bytes[..]).collect();
    let data = recording.run.note("data").to_le_bytes();
    assert_eq!(values, [&data[..], &10_u64.to_le_bytes(), &1000_u32.to_le_bytes()]);
}

#[apply(on_level_zero)]
fn it_takes_the_commands_of_a_pause(lab: &Lab) {
    let settings = [("KREC_LOG", "info"), ("KREC_TIMEOUT", "0.2")];
    let Some(Recording { run, .. }) = record(lab, "shapes no-memory", &settings) else { return };
    run.exits(0).says(&["skipped", "idle", "not seen to run"]);
    assert!(run.lines_with(&["cannot be paused"]).is_empty(), "{run}");
}

/// The arena and the simulated device both follow it in this.
#[apply(on_level_zero)]
fn it_frees_an_allocation_by_an_address_within(lab: &Lab) {
    let Some(recording) = record(lab, "memory bad-frees", &[("KREC_MEMORY", "none")]) else {
        return;
    };
    recording.run.shows(&["interior: 0"]).shows(&["then its start: 2013265924"]);
}

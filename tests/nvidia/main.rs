//! The shim and krec's declarations against NVIDIA's own `libcuda` and `cuda.h`.
//!
//! The driver's look-ups work without a GPU. These tests never initialise it.

mod coverage;
mod declarations;
mod header;
mod look_ups;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use krec_tests::{Lab, Run};

/// API 13.2 and 12.9.
const DRIVERS: [&str; 2] = ["595.45.04", "575.57.08"];

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

fn driver_folder(version: &str) -> Option<PathBuf> {
    Some(krec_test_tools::tool("libcuda")?.join(version).join("cuda-compat"))
}

/// Builds one of `programs/` in the lab.
fn compile(lab: &Lab, source: &str, flags: &str) {
    let mut cc = lab.command("cc");
    cc.args(["-O1", "-Wall", "-Wextra", "-Werror"])
        .arg(in_repository("tests/nvidia/programs").join(source));
    Run::of(cc.args(flags.split_whitespace()).arg("-ldl")).exits(0);
}

/// Runs a shell command line on NVIDIA's driver, without the shim and then with it.
fn run_both(lab: &Lab, driver: &Path, line: &str) -> [Run; 2] {
    [None, Some(lab.shim())].map(|shim| {
        let mut shell = lab.command("sh");
        shell.args(["-c", line]).env("LD_LIBRARY_PATH", format!(".:{}", driver.display()));
        let run = Run::of(shell.envs(shim.map(|shim| ("LD_PRELOAD", shim))));
        assert!(run.status.success(), "`{line}` failed: {}", run.stderr);
        run
    })
}

/// The names that a library exports.
fn exports(library: &Path) -> BTreeSet<String> {
    let mut nm = Command::new("nm");
    let listing = Run::of(nm.args(["--dynamic", "--defined-only", "--just-symbols"]).arg(library));
    listing.exits(0).stdout.lines().map(String::from).collect()
}

/// The shim's exports, without those that are for AMD's runtimes.
fn hooks(lab: &Lab) -> BTreeSet<String> {
    let is_amds = |name: &String| name.contains("hip") || name.starts_with("hsa_");
    exports(&lab.shim()).into_iter().filter(|name| !is_amds(name)).collect()
}

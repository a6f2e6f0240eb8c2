//! Lets the HIP programs, which ask for soname 5, run on whichever ROCm a machine has.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use crate::setup::{self, Environment};
use crate::{Run, Vendor, skip};

/// ROCm 6.3, as `hipRuntimeGetVersion` counts.
const FIRST_WITH_ARENA: u32 = 60_300_000;

/// Links the installed runtime into `links`, and makes the loader look there.
/// Skips the case unless the runtime is the kind that `vendor` stands for.
pub(crate) fn use_installed(vendor: Vendor, links: &Path, environment: &mut Environment) {
    static FOUND: OnceLock<Option<(u32, PathBuf)>> = OnceLock::new();
    let finder = setup::program(vendor, "installed");
    let found = FOUND.get_or_init(|| {
        let run = Run::of(Command::new(finder).arg("runtime").env_clear().envs(&*environment));
        let (version, path) = run.exits(0).stdout.trim_end().split_once(' ')?;
        Some((version.parse().expect("a version"), path.into()))
    });
    let (version, runtime) = found.as_ref().expect("no HIP runtime with a device is installed");
    if (*version >= FIRST_WITH_ARENA) != vendor.has_arena() {
        skip::on_this_device(&format!("it is for another HIP runtime than version {version}"));
    }
    symlink(runtime, links.join("libamdhip64.so.5")).expect("the folder is new");
    // Reached by a link, the runtime would not find the libraries that lie beside it.
    let beside = runtime.parent().expect("a library lies in a folder");
    setup::search_first(environment, &[links, beside]);
}

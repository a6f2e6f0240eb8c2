//! Finds or builds, once per test run, the product, the programs and the device's environment.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;
use std::fs;
use std::path::{self, Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, LazyLock, Mutex, OnceLock};
use std::time::Duration;

use crate::{Run, Running, Vendor, skip};

pub(crate) type Environment = BTreeMap<OsString, OsString>;

/// A folder that the variable `name` gives.
pub(crate) fn folder_from(name: &str) -> Option<PathBuf> {
    let value = env::var_os(name).filter(|value| !value.is_empty())?;
    Some(path::absolute(value).expect("the working directory exists"))
}

/// Whether the tests run on the simulated device.
pub(crate) fn is_simulated() -> bool {
    match env::var("HARNESS_DEVICE").unwrap_or_default().as_str() {
        "" | "sim" => true,
        "installed" => false,
        other => panic!("HARNESS_DEVICE is {other:?}; it must be sim or installed"),
    }
}

fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("tests/ lies in the repository")
}

/// The running test is `<target>/<profile>/deps/<name>`.
fn profile_folder() -> PathBuf {
    let test = env::current_exe().expect("the test knows its own path");
    test.ancestors().nth(2).expect("the test lies in cargo's target folder").to_owned()
}

fn target_folder() -> PathBuf {
    profile_folder().parent().expect("a profile lies in the target folder").to_owned()
}

/// Runs a step that may compile. Its failure is kept, so that every case reports it at once.
fn prepare(command: &mut Command) -> Result<Run, String> {
    command.current_dir(repository()).env("CARGO_TARGET_DIR", target_folder());
    let run = Running::start_with_limit(command, Duration::from_secs(1800)).finish();
    if run.status.success() { Ok(run) } else { Err(run.to_string()) }
}

fn prepared<T>(result: &Result<T, String>) -> &T {
    result.as_ref().unwrap_or_else(|failure| panic!("cannot prepare the tests: {failure}"))
}

/// The folder with `krec` and `libkrec.so`.
pub(crate) fn product() -> &'static Path {
    static FOLDER: LazyLock<Result<PathBuf, String>> = LazyLock::new(|| {
        if let Some(folder) = folder_from("HARNESS_BIN") {
            return Ok(folder);
        }
        build(&[])
    });
    prepared(&FOLDER).as_path()
}

/// The path of one of the replay library's examples.
pub(crate) fn example(name: &str) -> PathBuf {
    prepared(&build(&["--example", name])).join("examples").join(name)
}

/// Builds some of the product in the test's own profile, and returns that profile's folder.
fn build(targets: &[&str]) -> Result<PathBuf, String> {
    let folder = profile_folder();
    let name = folder.file_name().expect("a profile has a name");
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.args(["build", "-p", "krec", "-p", "krec-shim"]).args(targets).arg("--profile");
    prepare(cargo.arg(if name == "debug" { "dev".as_ref() } else { name }))?;
    Ok(folder)
}

/// The path of a test program. Skips the case if that program could not be built.
pub(crate) fn program(vendor: Vendor, name: &str) -> PathBuf {
    static FOLDERS: [OnceLock<Result<PathBuf, String>>; Vendor::COUNT] =
        [const { OnceLock::new() }; Vendor::COUNT];
    let folder = prepared(FOLDERS[vendor as usize].get_or_init(|| {
        if let Some(folder) = folder_from("HARNESS_PROGRAMS") {
            return Ok(folder);
        }
        let folder = target_folder().join("programs").join(vendor.name());
        let mut build = Command::new(repository().join("tests/programs/build"));
        prepare(build.arg(vendor.name()).arg(&folder))?;
        Ok(folder)
    }));
    let path = folder.join(name);
    if !path.exists() {
        vendor.tools_for(name).iter().copied().for_each(skip::without_tool);
        panic!("{} does not exist; run tests/programs/build", path.display());
    }
    if (vendor, name) == (Vendor::Cuda, "openmp") {
        unpack_llvm(folder);
    }
    path
}

/// Away from the tools cache, puts the compressed libLLVM in the place of the link to it.
fn unpack_llvm(programs: &Path) {
    static UNPACKING: Mutex<()> = Mutex::new(());
    let library = programs.join("lib/libLLVM.so.19.1");
    let packed = programs.join("lib/libLLVM.so.19.1.xz");
    if !library.exists() && !packed.exists() {
        skip::on_this_device("the programs were built without --portable, so libLLVM is missing");
    }
    let _alone = UNPACKING.lock();
    if !library.exists() {
        if library.is_symlink() {
            fs::remove_file(&library).expect("the programs' folder is writable");
        }
        Run::of(Command::new("xz").args(["--decompress", "--keep"]).arg(packed)).exits(0);
    }
}

/// This process's environment, without what would steer krec, the simulator or a job's ranks.
pub(crate) fn plain_environment() -> Environment {
    let steers = |name: &str| {
        ["KREC_", "SIM_", "LD_PRELOAD"].iter().any(|prefix| name.starts_with(prefix))
            || ["RANK", "RANKID", "PROCID"].iter().any(|suffix| name.ends_with(suffix))
    };
    env::vars_os().filter(|(name, _)| !steers(&name.to_string_lossy())).collect()
}

/// Puts `folders` at the head of the dynamic loader's path.
pub(crate) fn search_first(environment: &mut Environment, folders: &[&Path]) {
    let search = environment.entry("LD_LIBRARY_PATH".into()).or_default();
    let others = env::split_paths(search).filter(|folder| folder != Path::new(""));
    let all = folders.iter().map(PathBuf::from).chain(others);
    *search = env::join_paths(all).expect("no folder has a colon");
}

/// The environment in which a program finds the device.
pub(crate) fn device_environment(vendor: Vendor) -> Environment {
    if is_simulated() { simulated(vendor, plain_environment()) } else { plain_environment() }
}

/// What `scripts/sim` makes of the environment `outside`.
pub(crate) fn simulated(vendor: Vendor, mut outside: Environment) -> Environment {
    type Answer = Arc<OnceLock<Result<Environment, String>>>;
    static ANSWERS: Mutex<BTreeMap<(&str, Environment), Answer>> = Mutex::new(BTreeMap::new());
    vendor.simulator_tools().iter().copied().for_each(skip::without_tool);
    outside.extend(vendor.simulator_settings().iter().map(|&(name, it)| (name.into(), it.into())));
    let key = (vendor.name(), outside.clone());
    let answer = ANSWERS.lock().expect("nothing panics under it").entry(key).or_default().clone();
    let environment = answer.get_or_init(|| {
        let mut sim = Command::new(repository().join("scripts/sim"));
        let run = prepare(sim.env_clear().envs(outside).args([vendor.name(), "env", "-0"]))?;
        let variables = run.stdout.split('\0').filter_map(|variable| variable.split_once('='));
        Ok(variables.map(|(name, value)| (name.into(), value.into())).collect())
    });
    prepared(environment).clone()
}

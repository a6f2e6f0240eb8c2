//! Collects what Level Zero's validation layer and the simulated device hold against a process.
//!
//! The layer objects by returning an error without calling the driver. It logs every failed call at
//! trace level (`logAndPropagateResult_*` in the loader's `ze_valddi.cpp`), whoever failed it, so
//! its own objections are told by their codes. The shim's own calls start below the layer, where
//! only the simulated device sees them.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use tempfile::TempDir;

use crate::run::NOTE;

/// Every code that the layer's `ze_parameter_validation.cpp` returns, after `ZE_RESULT_ERROR_`.
const OBJECTIONS: [&str; 7] = [
    "INVALID_ARGUMENT",
    "INVALID_ENUMERATION",
    "INVALID_NULL_HANDLE",
    "INVALID_NULL_POINTER",
    "INVALID_SIZE",
    "UNSUPPORTED_ALIGNMENT",
    "UNSUPPORTED_SIZE",
];

/// To these, `INVALID_ARGUMENT` is the driver's way to say that it has no such name.
const LOOK_UPS: [&str; 2] = ["zeDriverGetExtensionFunctionAddress", "zeModuleGetGlobalPointer"];

const FILE: &str = "log";

/// Where the layer logs one command and its children, if they run under it.
pub(crate) struct Log(Option<TempDir>);

impl Log {
    /// Makes the layer log what `command` does.
    pub(crate) fn of(command: &mut Command) -> Self {
        let validated = command.get_envs().any(|(name, _)| name == "ZE_ENABLE_VALIDATION_LAYER");
        Self(validated.then(|| {
            let folder = TempDir::new().expect("a temporary folder");
            command.env("ZEL_LOADER_LOG_DIR", folder.path()).envs([
                ("ZEL_ENABLE_LOADER_LOGGING", "1"),
                ("ZEL_LOADER_LOGGING_LEVEL", "trace"),
                ("ZEL_LOADER_LOG_FILE", FILE),
            ]);
            folder
        }))
    }

    /// What has been logged. Old loaders log nothing.
    pub(crate) fn read(&self) -> String {
        let bytes = self.0.as_ref().and_then(|folder| fs::read(folder.path().join(FILE)).ok());
        String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned()
    }
}

/// The name of each call in the log, which has a line such as `… [trace] zeCall(…)` for it.
pub(crate) fn calls(log: &str) -> BTreeSet<String> {
    let names =
        log.lines().filter_map(|line| Some(line.split_once("[trace] ")?.1.split_once('(')?.0));
    names.filter(|name| name.starts_with("ze")).map(String::from).collect()
}

/// The complaints, without those about calls that the program noted as meant to fail.
pub(crate) fn complaints(log: &str, stderr: &str) -> Vec<String> {
    let meant = |call: &str| stderr.contains(&format!("{NOTE}{call}="));
    let layers = log.lines().filter(|line| objected_to(line).is_some_and(|call| !meant(call)));
    let devices = stderr.lines().filter(|line| line.contains("simulator: complaint:"));
    layers.chain(devices).map(String::from).collect()
}

/// The call in a line such as `… ERROR (ZE_RESULT_ERROR_INVALID_SIZE) in zeCall(…)`.
fn objected_to(line: &str) -> Option<&str> {
    let (code, rest) = line.split_once("ERROR (ZE_RESULT_ERROR_")?.1.split_once(") in ")?;
    let (call, _) = rest.split_once('(')?;
    let not_found = code == "INVALID_ARGUMENT" && LOOK_UPS.contains(&call);
    (OBJECTIONS.contains(&code) && !not_found).then_some(call)
}

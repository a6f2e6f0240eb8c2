//! The environment variables: the simulator's `SIM_` ones, and one of the driver's.

use std::env;
use std::ops::RangeInclusive;
use std::path::{self, PathBuf};
use std::sync::LazyLock;

use crate::limits::MAX_DEVICES;

pub struct Config {
    pub devices: usize,
    pub execute: bool,
    pub stats: Option<PathBuf>,
    pub ignore_hint: bool,
    pub vmm: bool,
    pub api_version: u32,
    pub sm: u32,
    /// The lowest number of a texture or surface object.
    pub first_object: u64,
    /// Bytes on each device.
    pub memory: u64,
    pub trace: bool,
    /// `CUDA_LAUNCH_BLOCKING=1`, which makes launches synchronous (the Programming Guide).
    pub launch_blocking: bool,
    /// What is wrong with the variables. `cuInit` fails unless this is empty.
    pub problems: Vec<String>,
}

pub static CONFIG: LazyLock<Config> = LazyLock::new(|| {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty());
    let mut problems = Vec::new();
    let mut number = |name, default, range: RangeInclusive<u64>| {
        let Some(text) = variable(name) else { return default };
        let value = text.to_str().and_then(|text| text.parse().ok());
        value.filter(|value| range.contains(value)).unwrap_or_else(|| {
            let (text, low, high) = (text.display(), range.start(), range.end());
            problems.push(format!("{name}={text} is not a number from {low} to {high}"));
            default
        })
    };
    Config {
        devices: number("SIM_DEVICES", 1, 0..=MAX_DEVICES as u64) as usize,
        execute: number("SIM_EXECUTE", 1, 0..=1) == 1,
        stats: variable("SIM_STATS").and_then(|file| path::absolute(file).ok()),
        ignore_hint: number("SIM_IGNORE_HINT", 0, 0..=1) == 1,
        vmm: number("SIM_VMM", 1, 0..=1) == 1,
        api_version: number("SIM_API_VERSION", 13000, 7000..=13020) as u32,
        sm: number("SIM_SM", 80, 80..=121) as u32,
        first_object: number("SIM_FIRST_OBJECT", 1, 1..=1 << 20),
        memory: number("SIM_MEMORY", 8 << 30, 0..=1 << 40),
        trace: number("SIM_TRACE", 0, 0..=1) == 1,
        launch_blocking: variable("CUDA_LAUNCH_BLOCKING").is_some_and(|value| value == "1"),
        problems,
    }
});

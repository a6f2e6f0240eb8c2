//! The `SIM_` environment variables.

use std::env;
use std::ffi::OsString;
use std::path::{self, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

pub const MAX_DEVICES: usize = 16;

/// A GPU that the device can pose as.
pub struct Model {
    pub name: &'static str,
    pub target_version: u64,
    pub pci_device: u64,
}

const MODELS: [Model; 2] = [
    Model { name: "gfx90a", target_version: 90010, pci_device: 0x740f },
    Model { name: "gfx908", target_version: 90008, pci_device: 0x738c },
];

pub struct Config {
    pub devices: usize,
    /// Bytes on each device.
    pub memory: u64,
    /// Bytes of host memory that may be pinned.
    pub host_memory: u64,
    pub vmm: bool,
    pub large_bar: bool,
    pub delay: Duration,
    pub model: &'static Model,
    pub stats: Option<PathBuf>,
    pub trace: bool,
    /// What is wrong with the variables. The driver does not open unless this is empty.
    pub problems: Vec<String>,
}

pub fn variable(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

pub static CONFIG: LazyLock<Config> = LazyLock::new(|| {
    let mut problems = Vec::new();
    let wanted = variable("SIM_GFX").unwrap_or(MODELS[0].name.into());
    let model = MODELS.iter().find(|model| wanted == model.name).unwrap_or_else(|| {
        let names = MODELS.map(|model| model.name).join(" or ");
        problems.push(format!("SIM_GFX={} is not {names}", wanted.display()));
        &MODELS[0]
    });
    let mut number = |name: &str, default: u64, most: u64| {
        let Some(text) = variable(name) else { return default };
        match text.to_string_lossy().parse() {
            Ok(value) if value <= most => value,
            _ => {
                problems
                    .push(format!("{name}={} is not a number from 0 to {most}", text.display()));
                default
            }
        }
    };
    Config {
        devices: number("SIM_DEVICES", 1, MAX_DEVICES as u64) as usize,
        memory: number("SIM_MEMORY", 8 << 30, 1 << 40),
        host_memory: number("SIM_HOST_MEMORY", 16 << 30, 1 << 42),
        vmm: number("SIM_VMM", 1, 1) == 1,
        large_bar: number("SIM_LARGE_BAR", 0, 1) == 1,
        delay: Duration::from_millis(number("SIM_DELAY_MS", 0, 3_600_000)),
        model,
        stats: variable("SIM_STATS").and_then(|file| path::absolute(file).ok()),
        trace: number("SIM_TRACE", 0, 1) == 1,
        problems,
    }
});

//! Where a launch came from: its process, its device, and the calls that led to it.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Address, Api, Descriptor, Size, demangle};

/// The process that made a capture.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Process {
    /// The machine's name.
    pub host: String,
    /// The process id.
    pub pid: u32,
    /// The rank in its job; 0 outside a job.
    pub rank: u32,
    /// When it first used a GPU, in milliseconds since 1970.
    pub started_ms: u64,
}

/// A GPU and its driver.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DeviceInfo {
    /// Its place among the devices that the process sees.
    pub ordinal: u32,
    /// The product name.
    pub name: String,
    /// The instruction set, as the vendor's compiler names it: `sm_80`.
    pub architecture: String,
    /// The version of the driver's interface.
    pub driver_version: String,
    /// The release of the driver that is installed, such as `575.57.08`, if it can be told.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub driver_release: Option<String>,
    /// The vendor's runtime in the process, with its version, if there is one that tells it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub runtime: Option<String>,
    /// The size of its memory.
    pub memory: Size,
}

impl DeviceInfo {
    /// Its driver and runtime, as labels and values.
    pub fn versions(&self, api: Api) -> Vec<(&'static str, String)> {
        let release = self.driver_release.as_ref().map(|it| format!(", {it}")).unwrap_or_default();
        let driver = ("driver", format!("{api} {}{release}", self.driver_version));
        [driver].into_iter().chain(self.runtime.clone().map(|it| ("runtime", it))).collect()
    }
}

/// One call on the host's stack at a launch.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Frame {
    /// The path of the program, library or Python file. Code that is in no file has an empty one.
    pub object: String,
    /// Where the call lies in that file's addresses, as `addr2line` takes it; 0 in Python.
    pub address: Address,
    /// The function's name, mangled, if the file has one for it.
    pub function: Option<String>,
    /// The line, if the call is in Python.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
}

impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { object, address, function, line } = self;
        let function = function.as_deref().unwrap_or("?");
        match line {
            Some(line) => write!(f, "{function} ({object}:{line})"),
            None if object.is_empty() => write!(f, "{} ({address})", demangle(function)),
            None => write!(f, "{} ({object}+{address})", demangle(function)),
        }
    }
}

/// One way in which this machine is not the one that made a capture. It is not safe to print.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Difference {
    /// `device`, `architecture`, `driver`, `driver release`, `runtime` or `krec`.
    pub what: String,
    /// What the capture says.
    pub recorded: String,
    /// What this machine has.
    pub here: String,
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: {} when recorded, {} here", self.what, self.recorded, self.here)
    }
}

impl Descriptor {
    /// What a vendor asks first, as labels and values. The values are not safe to print.
    pub fn setting(&self) -> Vec<(&'static str, String)> {
        let DeviceInfo { ordinal, name, architecture, memory, .. } = &self.device;
        let mut setting = vec![
            ("device", format!("{name}, {memory}, number {ordinal}")),
            ("architecture", architecture.clone()),
        ];
        setting.extend(self.device.versions(self.api));
        setting.push(("krec", self.krec_version.clone()));
        setting
    }

    /// How the device `here`, and this krec, differ from those that made the capture. What either
    /// side could not tell is no difference.
    pub fn differences(&self, here: &DeviceInfo) -> Vec<Difference> {
        let facts = |device: &DeviceInfo, krec: &str| {
            let device = device.clone();
            [
                ("device", Some(device.name)),
                ("architecture", Some(device.architecture)),
                ("driver", Some(device.driver_version)),
                ("driver release", device.driver_release),
                ("runtime", device.runtime),
                ("krec", Some(krec.to_owned())),
            ]
        };
        let recorded = facts(&self.device, &self.krec_version);
        let both = recorded.into_iter().zip(facts(here, env!("CARGO_PKG_VERSION")));
        both.filter_map(|((what, recorded), (_, here))| {
            Some(Difference { what: what.into(), recorded: recorded?, here: here? })
        })
        .filter(|it| it.recorded != it.here)
        .collect()
    }
}

//! Where a launch came from: its process, its device, and the calls that led to it.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Address, Descriptor, Size, demangle};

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
    /// The size of its memory.
    pub memory: Size,
}

/// One call on the host's stack at a launch.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Frame {
    /// The path of the program or library.
    pub object: String,
    /// Where the call lies in that file's addresses, as `addr2line` takes it.
    pub address: Address,
    /// The function's name, mangled, if the file has one for it.
    pub function: Option<String>,
}

impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let function = self.function.as_deref().map_or("?".into(), demangle);
        write!(f, "{function} ({}+{})", self.object, self.address)
    }
}

impl Descriptor {
    /// What a vendor asks first, as labels and values. The values are not safe to print.
    pub fn setting(&self) -> Vec<(&'static str, String)> {
        let DeviceInfo { ordinal, name, architecture, driver_version, memory } = &self.device;
        vec![
            ("device", format!("{name}, {memory}, number {ordinal}")),
            ("architecture", architecture.clone()),
            ("driver", format!("{} {driver_version}", self.api)),
            ("krec", self.krec_version.clone()),
        ]
    }
}

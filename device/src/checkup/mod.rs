//! What `krec doctor` needs of each vendor: how to start it, a kernel, and why it may not start.

mod obstacles;
pub mod self_test;

use std::ffi::CStr;
use std::path::PathBuf;
use std::time::Duration;

use krec_capture::{Api, Attribute};
pub use obstacles::Obstacles;
pub(crate) use obstacles::{nodes_in, render_nodes};

use crate::table;
pub use crate::table::Unloaded;
use crate::{Device, Result, cuda, hip, host, level_zero};

/// One vendor, as the doctor sees it.
pub struct Vendor {
    /// Its interface.
    pub api: Api,
    /// Those of the library that krec loads, in the order in which it tries them.
    pub(crate) sonames: fn() -> Vec<&'static CStr>,
    /// The driver under that library, if it is installed separately.
    pub(crate) driver_below: Option<&'static CStr>,
    /// Starts the driver, and counts its devices.
    pub count: fn() -> Result<u32>,
    /// Opens a device as the recorder's arena uses it.
    pub open: fn(u32, Duration) -> Result<Box<dyn Device>>,
    /// The [`self_test`]'s code for the device with this ordinal.
    pub image: fn(u32, Duration) -> Result<Vec<u8>>,
    /// The options that it is loaded with.
    pub(crate) options: fn() -> Vec<Attribute>,
    /// The files in `/dev` that its kernel module has made here.
    pub(crate) nodes: fn() -> Vec<PathBuf>,
    /// The variables that hide devices.
    pub(crate) masks: &'static [&'static str],
    /// The variable and value that keep its compiler from caching in the user's home.
    pub no_cache: (&'static str, &'static str),
    /// What to tell the user.
    pub advice: Advice,
}

/// A vendor's remedies, each a clause that starts with a verb.
pub struct Advice {
    /// When its library is missing, or broken.
    pub install: &'static str,
    /// When it has no files in `/dev`.
    pub no_nodes: &'static str,
    /// When it fails for no reason that krec can see.
    pub investigate: &'static str,
    /// When it has no virtual memory.
    pub virtual_memory: &'static str,
    /// When the self-test's code cannot be made.
    pub compiler: &'static str,
}

/// Every vendor.
pub const VENDORS: [&Vendor; 3] =
    [&cuda::checkup::VENDOR, &hip::checkup::VENDOR, &level_zero::checkup::VENDOR];

impl Vendor {
    /// Loads its library, and gives that one's file.
    pub fn load(&self) -> std::result::Result<PathBuf, Unloaded> {
        let sonames = (self.sonames)();
        table::first_installed(&sonames)?;
        let soname = sonames[0].to_string_lossy();
        let name = soname.split('.').next().unwrap_or_default();
        Ok(host::library(name).unwrap_or_else(|| name.into()))
    }

    /// The driver that its library needs to find a device, if that is not installed.
    pub fn missing_driver(&self) -> Option<&'static CStr> {
        self.driver_below
            .filter(|&soname| table::first_installed(&[soname]).is_err_and(|it| !it.is_there))
    }
}

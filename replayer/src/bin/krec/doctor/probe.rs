//! Tries a vendor's driver, devices, arena and kernel without the recorder, in a child process.
//!
//! The child writes a line of JSON before and after each check, so its death is laid to the right one.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use krec_capture::{DeviceInfo, Range, Size, count};
use krec_device::arena::{self, Arena};
use krec_device::checkup::{Obstacles, Unloaded, Vendor, self_test};
use krec_device::{Device, ErrorKind};
use serde::{Deserialize, Serialize};

use super::children::Children;
use super::finding::{Finding, Status};
use crate::exit::{Exit, Failure};

const NOTES: &str = "notes";
const IMAGE: &str = "image";
/// The file with the ordinal of the device that ran the kernel.
pub const ORDINAL: &str = "ordinal";
const NO_ARENA: &str = "so buffers move at replay, and only pointers that krec recognises follow";

#[derive(Serialize, Deserialize)]
enum Note {
    Starting(String),
    Found(Finding),
    Opened(DeviceInfo),
}

#[derive(Default)]
pub struct Probed {
    pub devices: Vec<DeviceInfo>,
    pub checks: Vec<Finding>,
    /// Whether the kernel gave the right values.
    pub can_launch: bool,
}

/// The parent's side.
pub fn run(vendor: &Vendor, children: &Children) -> Probed {
    let ended = children.run(vendor, |command| children.as_doctor(command, vendor, "--probe"));
    let (folder, mut probed) = (children.folder(vendor), Probed::default());
    let mut last = "library".to_owned();
    let notes = fs::read_to_string(folder.join(NOTES)).unwrap_or_default();
    for note in notes.lines().filter_map(|line| serde_json::from_str(line).ok()) {
        match note {
            Note::Starting(check) => last = check,
            Note::Found(finding) => probed.checks.push(finding),
            Note::Opened(device) => probed.devices.push(device),
        }
    }
    match ended {
        Ok(_) => probed.can_launch = folder.join(ORDINAL).exists(),
        Err(how) => probed.checks.push(
            Finding::failed(&last, how).remedy(Obstacles::of(vendor).remedy_for_crash(vendor)),
        ),
    }
    probed
}

/// The child's side.
pub fn serve(vendor: &Vendor, folder: &Path, timeout: Duration) -> Result<Exit, Failure> {
    let examined = File::create_new(folder.join(NOTES)).and_then(|notes| {
        let probe = Probe { vendor, obstacles: Obstacles::of(vendor), folder, notes, timeout };
        probe.examine()?;
        probe.start("exit")
    });
    examined
        .map(|()| Exit::Done)
        .map_err(|error| Failure::usage(format!("cannot write in {}: {error}", folder.display())))
}

/// The child that is recorded: it runs the kernel as the probe did.
pub fn launch(vendor: &Vendor, folder: &Path, timeout: Duration) -> Result<Exit, Failure> {
    let launch = || -> Result<(), Box<dyn std::error::Error>> {
        let device = (vendor.open)(fs::read_to_string(folder.join(ORDINAL))?.parse()?, timeout)?;
        let data = self_test::run(vendor, &*device, &fs::read(folder.join(IMAGE))?, timeout)?;
        Ok(self_test::check(&data)?)
    };
    launch()
        .map(|()| Exit::Done)
        .map_err(|error| Failure { exit: Exit::CannotRun, message: error.to_string() })
}

struct Probe<'a> {
    vendor: &'a Vendor,
    obstacles: Obstacles,
    folder: &'a Path,
    notes: File,
    timeout: Duration,
}

impl Probe<'_> {
    fn note(&self, note: &Note) -> io::Result<()> {
        (&self.notes).write_all((serde_json::to_string(note)? + "\n").as_bytes())
    }

    fn start(&self, check: &str) -> io::Result<()> {
        self.note(&Note::Starting(check.into()))
    }

    fn found(&self, finding: Finding) -> io::Result<()> {
        self.note(&Note::Found(finding))
    }

    fn examine(&self) -> io::Result<()> {
        let Self { vendor, timeout, .. } = *self;
        match vendor.load() {
            Ok(path) => self.found(Finding::ok("library", path.display()))?,
            Err(Unloaded { is_there, cause }) => {
                let status = if is_there { Status::Failed } else { Status::Absent };
                return self
                    .found(Finding::new(status, "library", cause).remedy(vendor.advice.install));
            }
        }
        self.start("driver")?;
        let devices = match (vendor.count)() {
            Ok(0) => return self.found(self.without_devices("it finds no device")),
            Err(error) => return self.found(self.without_devices(&error.message)),
            Ok(devices) => devices,
        };
        self.found(Finding::ok(
            "driver",
            format!("it starts, with {}", count(devices.into(), "device", "devices")),
        ))?;
        let mut first = None;
        for ordinal in 0..devices {
            self.start("device")?;
            match (vendor.open)(ordinal, timeout) {
                Ok(device) => {
                    self.describe(device.info(), first.is_none())?;
                    self.start("arena")?;
                    self.found(self.arena(&*device))?;
                    first.get_or_insert(device);
                }
                Err(error) => {
                    let finding = Finding::failed("device", format!("{ordinal}: {error}"));
                    self.found(finding.remedy(self.remedy_for(&error)))?;
                }
            }
        }
        first.map_or(Ok(()), |device| self.kernel(&*device))
    }

    /// Many machines have a vendor's library and none of its GPUs, which is no fault.
    fn without_devices(&self, detail: &str) -> Finding {
        let Self { vendor, obstacles, .. } = self;
        match vendor.missing_driver().filter(|_| obstacles.has_gpu()) {
            Some(driver) => {
                let detail = format!("{} is not installed", driver.to_string_lossy());
                Finding::new(Status::Absent, "driver", detail).remedy(vendor.advice.install)
            }
            None => {
                let status = if obstacles.has_gpu() { Status::Failed } else { Status::Absent };
                Finding::new(status, "driver", detail).remedy(obstacles.remedy(vendor))
            }
        }
    }

    fn remedy_for(&self, error: &krec_device::Error) -> &'static str {
        match error.kind {
            ErrorKind::OutOfMemory => "end the other programs that hold the device's memory",
            _ => self.vendor.advice.investigate,
        }
    }

    fn describe(&self, info: &DeviceInfo, with_versions: bool) -> io::Result<()> {
        let DeviceInfo { ordinal, name, architecture, memory, .. } = info;
        if with_versions {
            let versions = info.versions(self.vendor.api).into_iter().map(|(_, version)| version);
            self.found(Finding::ok("versions", Vec::from_iter(versions).join("; ")))?;
        }
        self.found(Finding::ok("device", format!("{ordinal}: {name}, {architecture}, {memory}")))?;
        self.note(&Note::Opened(info.clone()))
    }

    /// krec works without an arena, so no failure here is more than a warning.
    fn arena(&self, device: &dyn Device) -> Finding {
        let ordinal = device.info().ordinal;
        let warning =
            |what: String| Finding::warning("arena", format!("{ordinal}: {what}, {NO_ARENA}"));
        let Some(granule) = device.granule() else {
            return warning("the driver has no virtual memory".into())
                .remedy(self.vendor.advice.virtual_memory);
        };
        match map_a_granule(device, granule) {
            Ok(plan) if arena::plans(ordinal).next() == Some(plan) => {
                Finding::ok("arena", format!("{ordinal}: memory can be mapped from {}", plan.start))
            }
            Ok(plan) => {
                let detail = format!(
                    "{ordinal}: its usual addresses are taken, and {} serves instead, so the \
                     buffers of other machines' captures move at replay",
                    plan.start
                );
                Finding::warning("arena", detail).remedy(self.obstacles.address_remedy())
            }
            Err(error)
                if error.kind == ErrorKind::OutOfMemory && !self.obstacles.limits_addresses() =>
            {
                warning(error.to_string()).remedy(self.remedy_for(&error))
            }
            Err(error) => warning(error.to_string()).remedy(self.obstacles.address_remedy()),
        }
    }

    fn kernel(&self, device: &dyn Device) -> io::Result<()> {
        const CHECK: &str = "kernel";
        let (&Self { vendor, timeout, .. }, ordinal) = (self, device.info().ordinal);
        self.start(CHECK)?;
        let image = match (vendor.image)(ordinal, timeout) {
            Ok(image) => image,
            Err(error) => {
                return self.found(Finding::failed(CHECK, error).remedy(vendor.advice.compiler));
            }
        };
        let failed = |detail| Finding::failed(CHECK, format!("without the recorder, {detail}"));
        self.found(
            match self_test::run(vendor, device, &image, timeout)
                .map(|data| self_test::check(&data))
            {
                Ok(Ok(())) => {
                    fs::write(self.folder.join(IMAGE), image)?;
                    fs::write(self.folder.join(ORDINAL), ordinal.to_string())?;
                    Finding::ok(CHECK, format!("it gives the right values on device {ordinal}"))
                }
                Ok(Err(wrong)) => failed(wrong).remedy(vendor.advice.investigate),
                Err(error) => failed(error.to_string()).remedy(self.remedy_for(&error)),
            },
        )
    }
}

/// Makes an arena as the recorder does, uses it, and gives its addresses.
fn map_a_granule(device: &dyn Device, granule: Size) -> krec_device::Result<Range> {
    let mut arena = Arena::new(device, device.info().ordinal, granule)?;
    let (plan, served) = (arena.plan(), arena.allocate(device, granule, arena::ALIGNMENT));
    arena.close(device)?;
    served?.map(|_| plan).ok_or_else(|| ErrorKind::AddressTaken.because("the arena serves nothing"))
}

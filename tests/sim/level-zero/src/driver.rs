//! Everything that the driver knows, behind one lock.

use std::time::{Duration, Instant};

use parking_lot::{Condvar, MutexGuard};

use crate::config::CONFIG;
use crate::engine::Engines;
use crate::error::{Result, accept, require};
use crate::handle::{Handle, Object, Objects};
use crate::limits::MAX_DEVICES;
use crate::memory::Memory;

pub struct Driver {
    pub objects: Objects,
    pub memory: Memory,
    pub engines: Engines,
    pub handle: Handle<DriverObject>,
    pub devices: Vec<Handle<Device>>,
    pub default_context: Option<Handle<Context>>,
    pub lost: [bool; MAX_DEVICES],
}

pub type Locked = MutexGuard<'static, Driver>;

/// Wakes the application's threads that wait in a call.
static CHANGED: Condvar = Condvar::new();

pub struct DriverObject;

impl Object for DriverObject {
    const NAME: &str = "driver";
}

/// A device, by its place among the driver's.
pub struct Device(pub usize);

impl Object for Device {
    const NAME: &str = "device";
}

pub struct Context {
    pub devices: Vec<usize>,
}

impl Object for Context {
    const NAME: &str = "context";
}

/// The context and the device that an object was made for.
#[derive(Clone, Copy, PartialEq)]
pub struct Place {
    pub context: Handle<Context>,
    pub device: usize,
}

impl Place {
    pub fn admits(self, what: &str, other: Self) -> Result {
        same_context(what, self.context, other.context)?;
        require!(self.device == other.device, InvalidArgument, "the {what} is for another device");
        Ok(())
    }
}

pub fn same_context(what: &str, one: Handle<Context>, other: Handle<Context>) -> Result {
    require!(one == other, InvalidArgument, "the {what} belongs to another context");
    Ok(())
}

impl Driver {
    pub fn new() -> Self {
        let mut objects = Objects::default();
        Self {
            handle: objects.add(DriverObject),
            devices: (0..CONFIG.devices).map(|index| objects.add(Device(index))).collect(),
            objects,
            memory: Memory::default(),
            engines: Engines::default(),
            default_context: None,
            lost: [false; MAX_DEVICES],
        }
    }

    pub fn place(&self, context: Handle<Context>, device: Handle<Device>) -> Result<Place> {
        let (devices, device) = (&self.objects.get(context)?.devices, self.objects.get(device)?.0);
        require!(devices.contains(&device), InvalidArgument, "the context lacks device {device}");
        Ok(Place { context, device })
    }

    pub fn healthy(&self, device: usize) -> Result {
        accept!(!self.lost[device], DeviceLost, "device {device} has faulted");
        Ok(())
    }

    /// Complains if work that is queued or running refers to the object.
    pub fn idle<T: Object>(&self, handle: Handle<T>) -> Result {
        let id = self.objects.id(handle)?;
        let busy = self.pending().any(|job| job.uses(id));
        require!(!busy, HandleObjectInUse, "unfinished work uses the {}", T::NAME);
        Ok(())
    }

    pub fn destroy<T: Object>(&mut self, handle: Handle<T>) -> Result {
        self.idle(handle)?;
        self.objects.remove(handle)
    }

    /// Lets every waiting thread and engine look again.
    pub fn wake(&self) {
        CHANGED.notify_all();
        self.engines.wake();
    }
}

/// Waits, without the lock, until `done` says so or one of `devices` is lost. With no time at all
/// this is a query, which is not told of a lost device.
pub fn wait(
    driver: &mut Locked,
    timeout_ns: u64,
    devices: &[usize],
    done: impl Fn(&Driver) -> bool,
) -> Result {
    let deadline = Instant::now() + Duration::from_nanos(timeout_ns);
    while !done(driver) {
        accept!(timeout_ns > 0, NotReady, "");
        devices.iter().try_for_each(|&device| driver.healthy(device))?;
        accept!(Instant::now() < deadline, NotReady, "");
        CHANGED.wait_until(driver, deadline);
    }
    Ok(())
}

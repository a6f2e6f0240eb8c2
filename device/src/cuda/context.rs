//! A CUDA context as a [`Device`], and the events by which krec waits on it.

use std::ffi::{CStr, c_int, c_uint};
use std::ptr;
use std::time::Duration;

use krec_capture::{Address, Api, Attribute, DeviceInfo, Range, Size};
use krec_image::Contents;
use parking_lot::Mutex;

use super::driver::{Driver, ready};
use super::memory::{self, Transfers};
use super::sys::CUdevice_attribute::{self, *};
use super::sys::{CUcontext, CUdevice, CUevent, CUevent_flags, CUstream, CUstreamCaptureMode};
use crate::{Device, Kernel, Result, poll};

/// A context, krec's or the application's. What krec creates in it goes when the context does.
pub struct Context {
    pub(super) driver: &'static Driver,
    pub(super) handle: CUcontext,
    pub(super) device: CUdevice,
    /// The compute capability as one number: 80 for 8.0.
    pub(super) sm: u32,
    pub(super) granule: Option<Size>,
    pub(super) timeout: Duration,
    pub(super) transfers: Mutex<Transfers>,
    info: DeviceInfo,
}

// SAFETY: the driver's handles may be used from any thread, and the staging memory is locked.
unsafe impl Send for Context {}
// SAFETY: as above.
unsafe impl Sync for Context {}

/// While it lives, its context is current on this thread.
pub struct Entered {
    driver: &'static Driver,
    pushed: bool,
    capture_mode: Option<c_uint>,
}

impl Entered {
    /// # Safety
    ///
    /// `context` is alive.
    unsafe fn new(driver: &'static Driver, context: CUcontext) -> Result<Self> {
        let mut current = ptr::null_mut();
        // In relaxed mode, krec's calls cannot spoil a stream capture that is under way elsewhere.
        let mut mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED as c_uint;
        // SAFETY: the pointers are to locals, and the caller vouches for the context.
        unsafe {
            driver.cuCtxGetCurrent(&mut current)?;
            let pushed = current != context;
            if pushed {
                driver.cuCtxPushCurrent_v2(context)?;
            }
            let capture_mode =
                driver.cuThreadExchangeStreamCaptureMode(&mut mode).ok().map(|()| mode);
            Ok(Self { driver, pushed, capture_mode })
        }
    }
}

impl Drop for Entered {
    fn drop(&mut self) {
        // SAFETY: this undoes `new`. It fails only when the driver is gone, and the state with it.
        unsafe {
            if let Some(mode) = &mut self.capture_mode {
                let _ = self.driver.cuThreadExchangeStreamCaptureMode(mode);
            }
            if self.pushed {
                let _ = self.driver.cuCtxPopCurrent_v2(&mut ptr::null_mut());
            }
        }
    }
}

impl Context {
    /// Wraps a context. A wait for a copy or a fill in it gives up after `timeout`.
    ///
    /// # Safety
    ///
    /// `handle` is a context of `driver`, and once it is destroyed or reset, the result is
    /// used only to unmap.
    pub unsafe fn new(
        driver: &'static Driver,
        handle: CUcontext,
        timeout: Duration,
    ) -> Result<Self> {
        let (mut device, mut version, mut memory, mut name) = (0, 0, 0, [0u8; 256]);
        // SAFETY: the caller vouches for the context; each call writes to a local of its size.
        unsafe {
            let _entered = Entered::new(driver, handle)?;
            driver.cuCtxGetDevice(&mut device)?;
            driver.cuDriverGetVersion(&mut version)?;
            driver.cuDeviceTotalMem_v2(&mut memory, device)?;
            driver.cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as c_int, device)?;
        }
        let major = attribute(driver, device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
        let minor = attribute(driver, device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        let sm = major * 10 + minor;
        let info = DeviceInfo {
            ordinal: device as u32,
            name: CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into(),
            architecture: format!("sm_{sm}"),
            driver_version: format!("{}.{}", version / 1000, version % 1000 / 10),
            memory: Size(memory as u64),
        };
        let granule = memory::granule(driver, device);
        Ok(Self { driver, handle, device, sm, granule, timeout, transfers: Mutex::default(), info })
    }

    /// Makes the context current on this thread until the result is dropped.
    pub fn enter(&self) -> Result<Entered> {
        // SAFETY: `new`'s caller keeps the context alive.
        unsafe { Entered::new(self.driver, self.handle) }
    }

    /// One of the device's attributes.
    pub fn attribute(&self, which: CUdevice_attribute) -> Result<u32> {
        attribute(self.driver, self.device, which)
    }

    /// An event that completes when the work now queued on `stream` has.
    ///
    /// # Safety
    ///
    /// `stream` is a live or default stream of this context, and is not being captured.
    pub unsafe fn mark(&self, stream: CUstream) -> Result<Event> {
        let _entered = self.enter()?;
        let event = Event::new(self.driver, CUevent_flags::CU_EVENT_DISABLE_TIMING)?;
        // SAFETY: as the caller promises.
        unsafe { event.record(stream) }?;
        Ok(event)
    }
}

pub(super) fn attribute(
    driver: &Driver,
    device: CUdevice,
    which: CUdevice_attribute,
) -> Result<u32> {
    let mut value = 0;
    // SAFETY: the driver writes one integer.
    unsafe { driver.cuDeviceGetAttribute(&mut value, which as c_uint, device) }?;
    Ok(value as u32)
}

impl Device for Context {
    fn api(&self) -> Api {
        Api::Cuda
    }

    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn allocate(&self, size: Size) -> Result<Address> {
        let (_entered, mut address) = (self.enter()?, 0);
        // SAFETY: the driver writes one address.
        unsafe { self.driver.cuMemAlloc_v2(&mut address, size.as_usize()) }?;
        Ok(Address(address))
    }

    fn free(&self, address: Address) -> Result<()> {
        let _entered = self.enter()?;
        // SAFETY: the driver checks the address, and no host memory is involved.
        unsafe { self.driver.cuMemFree_v2(address.0) }
    }

    fn fill(&self, range: Range, byte: u8) -> Result<()> {
        self.set_bytes(range, byte)
    }

    fn read(&self, address: Address, bytes: &mut [u8]) -> Result<()> {
        self.copy_out(address, bytes)
    }

    fn write(&self, address: Address, bytes: &[u8]) -> Result<()> {
        self.copy_in(address, bytes)
    }

    fn allocation_at(&self, address: Address) -> Option<(Range, u64)> {
        self.find_allocation(address).ok()
    }

    fn inspect(&self, parts: &[&[u8]]) -> Result<Contents> {
        super::load::inspect(parts, self.sm)
    }

    fn load(
        &self,
        parts: &[&[u8]],
        options: &[Attribute],
        name: &str,
    ) -> Result<Box<dyn Kernel + '_>> {
        Ok(Box::new(super::load::LoadedKernel::new(self, parts, options, name)?))
    }
}

/// A point in a stream. It must be dropped, or forgotten, before its context is destroyed.
pub struct Event {
    driver: &'static Driver,
    handle: CUevent,
}

// SAFETY: the driver's handles may be used from any thread.
unsafe impl Send for Event {}
// SAFETY: as above.
unsafe impl Sync for Event {}

impl Event {
    /// Creates an event in the current context.
    pub(super) fn new(driver: &'static Driver, flags: CUevent_flags) -> Result<Self> {
        let mut handle = ptr::null_mut();
        // SAFETY: the driver writes one handle.
        unsafe { driver.cuEventCreate(&mut handle, flags as c_uint) }?;
        Ok(Self { driver, handle })
    }

    /// # Safety
    ///
    /// `stream` is a live or default stream of the event's context.
    pub(super) unsafe fn record(&self, stream: CUstream) -> Result<()> {
        // SAFETY: as the caller promises.
        unsafe { self.driver.cuEventRecord(self.handle, stream) }
    }

    /// Whether the work before it is done.
    pub fn is_done(&self) -> Result<bool> {
        // SAFETY: the event is alive.
        ready(unsafe { self.driver.cuEventQuery(self.handle) })
    }

    /// Waits for the work before it.
    pub fn wait(&self, timeout: Duration) -> Result<()> {
        poll(timeout, || self.is_done())
    }

    /// The device's time since `start`. Both events are done, and were made for timing.
    pub(super) fn since(&self, start: &Self) -> Result<Duration> {
        let mut milliseconds = 0.0;
        // SAFETY: both events are alive, and the driver writes one number.
        unsafe { self.driver.cuEventElapsedTime(&mut milliseconds, start.handle, self.handle) }?;
        Ok(Duration::try_from_secs_f64(f64::from(milliseconds) / 1e3).unwrap_or_default())
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the event is alive. One that is still queued is released when it completes.
        let _ = unsafe { self.driver.cuEventDestroy_v2(self.handle) };
    }
}

//! Contexts, and what is resident in them.

use crate::abi::{Descriptor, In, Out, bodies};
use crate::driver::{Context, Device, Driver, DriverObject};
use crate::error::{Status, accept, require};
use crate::handle::Handle;
use crate::process::{answer, call};

bodies! {
    ContextDesc = 0xd { flags: u32 }
}

impl Driver {
    fn context_of_all_devices(&mut self) -> Handle<Context> {
        self.objects.add(Context { devices: (0..self.devices.len()).collect() })
    }
}

pub extern "C" fn zeContextCreate(
    handle: Handle<DriverObject>,
    descriptor: Descriptor<ContextDesc>,
    out: Out<Handle<Context>>,
) -> Status {
    zeContextCreateEx(handle, descriptor, 0, In::NULL, out)
}

pub extern "C" fn zeContextCreateEx(
    handle: Handle<DriverObject>,
    descriptor: Descriptor<ContextDesc>,
    count: u32,
    devices: In<Handle<Device>>,
    out: Out<Handle<Context>>,
) -> Status {
    answer(out, |driver| {
        driver.objects.get(handle)?;
        descriptor.read()?;
        if count == 0 {
            return Ok(driver.context_of_all_devices());
        }
        let index = |&device: &Handle<Device>| driver.objects.get(device).map(|device| device.0);
        let devices = devices.slice(count as usize)?.iter().map(index).collect::<Result<_, _>>()?;
        Ok(driver.objects.add(Context { devices }))
    })
}

pub extern "C" fn zeDriverGetDefaultContext(handle: Handle<DriverObject>) -> Handle<Context> {
    let mut context = Handle::NULL;
    call(|driver| {
        driver.objects.get(handle)?;
        context = driver.default_context.unwrap_or_else(|| driver.context_of_all_devices());
        driver.default_context = Some(context);
        Ok(())
    });
    context
}

pub extern "C" fn zeContextDestroy(context: Handle<Context>) -> Status {
    call(|driver| {
        let is_default = driver.default_context == Some(context);
        require!(!is_default, InvalidArgument, "the default context is the driver's");
        driver.destroy(context)?;
        driver.release_context(context)
    })
}

pub extern "C" fn zeContextGetStatus(context: Handle<Context>) -> Status {
    call(|driver| {
        driver.objects.get(context)?.devices.iter().try_for_each(|&device| driver.healthy(device))
    })
}

fn set_resident(
    context: Handle<Context>,
    device: Handle<Device>,
    address: usize,
    resident: bool,
) -> Status {
    call(|driver| {
        let device = driver.place(context, device)?.device;
        accept!(
            driver.memory.find(address).is_some(),
            InvalidArgument,
            "{address:#x} is not allocated"
        );
        driver.memory.owned(context, address)?.resident[device] = resident;
        Ok(())
    })
}

/// As in Intel's driver, the whole allocation becomes resident.
pub extern "C" fn zeContextMakeMemoryResident(
    context: Handle<Context>,
    device: Handle<Device>,
    address: usize,
    _size: usize,
) -> Status {
    set_resident(context, device, address, true)
}

pub extern "C" fn zeContextEvictMemory(
    context: Handle<Context>,
    device: Handle<Device>,
    address: usize,
    _size: usize,
) -> Status {
    set_resident(context, device, address, false)
}

//! The ioctls of `/dev/kfd`.

use std::ffi::c_void;
use std::slice;

use crate::abi::*;
use crate::config::CONFIG;
use crate::memory::{self, ADDRESS_END, APERTURES, Buffer, Pool, Segment};
use crate::node::Node;
use crate::topology::Device;
use crate::{Result, event, process, queue};

/// Answers a request. Only its number counts, since the structures grow between releases.
///
/// # Safety
///
/// `argument` points to the request's structure, whose own pointers are valid too.
pub unsafe fn ioctl(request: u32, argument: *mut c_void) -> Result {
    process::check_owner()?;
    let (number, size) = (request & 0xff, (request >> 16 & 0x3fff) as usize);
    macro_rules! argument {
        ($type:ty) => {{
            require!(size >= size_of::<$type>(), EINVAL, "ioctl {number:#x} has only {size} bytes");
            // SAFETY: by the contract, and every bit pattern is valid in these structures.
            unsafe { &mut *argument.cast::<$type>() }
        }};
    }
    match number {
        // ROCr's `runtime.cpp` offers virtual memory from 1.15 on.
        0x01 => *argument!(Version) = Version { major: 1, minor: if CONFIG.vmm { 15 } else { 14 } },
        0x02 => queue::create(argument!(CreateQueue))?,
        0x03 => queue::destroy(*argument!(u32))?,
        0x05 => {
            *argument!(ClockCounters) =
                ClockCounters { counters: [process::clock(); 3], frequency: 1_000_000_000 };
        }
        0x07 => queue::update(argument!(UpdateQueue))?,
        0x08 => event::create(argument!(CreateEvent))?,
        0x09 => event::destroy(*argument!(u32))?,
        0x0a => event::set(*argument!(u32))?,
        0x0b => event::reset(*argument!(u32))?,
        0x0c => {
            let wait = argument!(WaitEvents);
            require!(!wait.events.is_null(), EFAULT, "a wait names no events");
            // SAFETY: by the contract.
            let events = unsafe { slice::from_raw_parts_mut(wait.events, wait.count as usize) };
            wait.result = event::wait(events, wait.wait_for_all != 0, wait.timeout_ms)? as u32;
        }
        0x14 => {
            let query = argument!(GetApertures);
            for (index, device) in Device::all().enumerate().take(query.count as usize) {
                // SAFETY: by the contract, there is room for `count` of them.
                unsafe { query.devices.add(index).write(apertures(device)) };
            }
            query.count = CONFIG.devices as u32;
        }
        0x16 => {
            let wanted = argument!(Allocate);
            let buffer = Buffer::new(wanted)?;
            (wanted.handle, wanted.mmap_offset) = (buffer.id.into(), buffer.mmap_offset());
            memory::space().add(buffer);
        }
        0x17 => {
            let handle = *argument!(u64);
            memory::revoke(|space| space.free(handle))?;
        }
        0x18 | 0x19 => {
            let map = argument!(Map);
            require!(map.count > 0, EINVAL, "a mapping names no device");
            // SAFETY: by the contract.
            let gpu_ids = unsafe { slice::from_raw_parts(map.gpu_ids, map.count as usize) };
            for &gpu_id in gpu_ids.iter().skip(map.done as usize) {
                let device = Device::with_gpu_id(gpu_id)?;
                match number {
                    0x18 => memory::space().map_whole(device, map.handle)?,
                    _ => memory::revoke(|space| space.unmap_whole(device, map.handle))?,
                }
                map.done += 1;
            }
        }
        0x1c => {
            let info = argument!(DmaBufInfo);
            let Segment { size, gpu_id, .. } = Segment::of(info.fd)?;
            (info.size, info.metadata_size, info.gpu_id, info.flags) = (size, 0, gpu_id, VRAM);
        }
        0x1d => {
            let import = argument!(ImportDmaBuf);
            let buffer = Buffer::import(Segment::of(import.fd)?, import.address)?;
            import.handle = buffer.id.into();
            memory::space().add(buffer);
        }
        0x21 => {
            // A negative mode is a query.
            let xnack = argument!(i32);
            require!(*xnack <= 0, EPERM, "the device does not retry faults");
            *xnack = 0;
        }
        0x23 => {
            let query = argument!(AvailableMemory);
            query.bytes = Pool::Device(Device::with_gpu_id(query.gpu_id)?).available();
        }
        0x24 => {
            let export = argument!(ExportDmaBuf);
            let buffer = memory::space().buffer(export.handle)?;
            export.fd = Node::DmaBuf(buffer.id).open()?;
            buffer.segment.iter().for_each(|segment| segment.name_in(export.fd));
        }
        // Cache policy, scratch backing, tiling, trap handler, address space, compute unit mask and
        // wave synchronisation set up hardware that the interpreter does without.
        0x04 | 0x11 | 0x12 | 0x13 | 0x15 | 0x1a | 0x1e => {}
        _ => return Err(refusal!(EINVAL, "ioctl {number:#x} is not simulated")),
    }
    Ok(())
}

fn apertures(device: Device) -> DeviceApertures {
    let window = |base| [base, base + u64::from(u32::MAX)];
    DeviceApertures {
        lds: window(APERTURES.shared),
        scratch: window(APERTURES.private),
        // Given all of the host's range, ROCr makes host and devices share one address space.
        virtual_memory: [0x10000, ADDRESS_END - 1],
        gpu_id: device.gpu_id(),
    }
}

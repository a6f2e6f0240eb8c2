//! Finding devices, and asking what they are.

use super::drivers::uuid;
use crate::abi::{Out, Properties, bodies, enumerate, name, version};
use crate::config::CONFIG;
use crate::driver::{Device, DriverObject, wait};
use crate::error::{Result, Status};
use crate::event::now;
use crate::handle::Handle;
use crate::limits::{MAX_FILL_PATTERN, MAX_GROUP_SIZE, MAX_LOCAL_BYTES, SUB_GROUP_SIZE};
use crate::process::{answer, call};

bodies! {
    DeviceProperties = 0x3 {
        device_type: u32, vendor_id: u32, device_id: u32, flags: u32, subdevice_id: u32,
        core_clock_rate: u32, max_allocation: usize, max_hardware_contexts: u32,
        max_queue_priority: u32, threads_per_eu: u32, simd_width: u32, eus_per_subslice: u32,
        subslices_per_slice: u32, slices: u32, timer_resolution: u64, timestamp_bits: [u32; 2],
        uuid: [u8; 16], name: [u8; 256],
    }
    IpVersion = 0x1000f { version: u32 }
    ComputeProperties = 0x4 {
        max_total_group_size: u32, max_group_size: [u32; 3], max_group_count: [u32; 3],
        max_local_bytes: u32, sub_group_size_count: u32, sub_group_sizes: [u32; 8],
    }
    DeviceModuleProperties = 0x5 {
        spirv_version: u32, flags: u32, float_flags: [u32; 3], max_arguments_size: u32,
        printf_buffer_size: u32, native_kernel_uuid: [u8; 16],
    }
    QueueGroupProperties = 0x6 { flags: u32, max_fill_pattern: usize, queues: u32 }
    MemoryProperties = 0x7 {
        flags: u32, clock_rate: u32, bus_width: u32, size: usize, name: [u8; 256],
    }
    MemoryAccessProperties = 0x8 {
        host: u32, device: u32, shared_single_device: u32, shared_cross_device: u32, system: u32,
    }
    CacheProperties = 0x9 { flags: u32, size: usize }
    ImageProperties = 0xa { max_dimensions: [u32; 3], max_buffer_size: u64, other_limits: [u32; 4] }
    PeerProperties = 0xb { flags: u32 }
    PciProperties = 0x10008 { address: [u32; 4], generation: i32, width: i32, bandwidth: i64 }
}

/// The `stype` with which the timer's resolution is in cycles a second, not nanoseconds a cycle.
const DEVICE_PROPERTIES_1_2: u32 = 0x20006;

/// Serves a call that only needs to know which device is meant.
fn about<T>(device: Handle<Device>, body: impl FnOnce(usize) -> Result<T>) -> Status {
    call(|driver| body(driver.objects.get(device)?.0).map(drop))
}

fn fill_all<T: crate::abi::Body>(
    count: Out<u32>,
    out: Properties<T>,
    items: impl IntoIterator<Item = T>,
) -> Result {
    enumerate(count, out, items, |out, item| out.fill(item).map(drop))
}

pub extern "C" fn zeDeviceGet(
    handle: Handle<DriverObject>,
    count: Out<u32>,
    out: Out<Handle<Device>>,
) -> Status {
    call(|driver| {
        driver.objects.get(handle)?;
        enumerate(count, out, driver.devices.clone(), Out::set)
    })
}

pub extern "C" fn zeDeviceGetSubDevices(
    device: Handle<Device>,
    count: Out<u32>,
    _: Out<Handle<Device>>,
) -> Status {
    about(device, |_| count.set(0))
}

pub extern "C" fn zeDeviceGetRootDevice(
    device: Handle<Device>,
    out: Out<Handle<Device>>,
) -> Status {
    about(device, |_| out.set(Handle::NULL))
}

pub extern "C" fn zeDeviceGetProperties(
    device: Handle<Device>,
    out: Properties<DeviceProperties>,
) -> Status {
    about(device, |index| {
        let chain = out.fill(DeviceProperties {
            device_type: 1,
            vendor_id: 0x8086,
            device_id: 0x0bd5,
            flags: 0,
            subdevice_id: 0,
            core_clock_rate: 1000,
            max_allocation: super::memory::max_allocation(),
            max_hardware_contexts: 64,
            max_queue_priority: 0,
            threads_per_eu: 8,
            simd_width: SUB_GROUP_SIZE,
            eus_per_subslice: 8,
            subslices_per_slice: 2,
            slices: 1,
            timer_resolution: if out.stype()? == DEVICE_PROPERTIES_1_2 { 1_000_000_000 } else { 1 },
            timestamp_bits: [64; 2],
            uuid: uuid(index as u64),
            name: name("Simulated Level Zero device"),
        })?;
        if CONFIG.api_minor >= 5 {
            // 12.60.7, a Data Center GPU Max.
            chain.offer(IpVersion { version: 12 << 22 | 60 << 14 | 7 });
        }
        Ok(())
    })
}

pub extern "C" fn zeDeviceGetComputeProperties(
    device: Handle<Device>,
    out: Properties<ComputeProperties>,
) -> Status {
    about(device, |_| {
        out.fill(ComputeProperties {
            max_total_group_size: MAX_GROUP_SIZE,
            max_group_size: [MAX_GROUP_SIZE; 3],
            max_group_count: [u32::MAX; 3],
            max_local_bytes: MAX_LOCAL_BYTES as u32,
            sub_group_size_count: 2,
            sub_group_sizes: [SUB_GROUP_SIZE, 2 * SUB_GROUP_SIZE, 0, 0, 0, 0, 0, 0],
        })
    })
}

pub extern "C" fn zeDeviceGetModuleProperties(
    device: Handle<Device>,
    out: Properties<DeviceModuleProperties>,
) -> Status {
    about(device, |_| {
        out.fill(DeviceModuleProperties {
            spirv_version: version(1, 4),
            // Halves, doubles and 64-bit atomics.
            flags: 0b111,
            float_flags: [0x3f; 3],
            max_arguments_size: 2048,
            printf_buffer_size: 1 << 20,
            native_kernel_uuid: [0; 16],
        })
    })
}

pub extern "C" fn zeDeviceGetCommandQueueGroupProperties(
    device: Handle<Device>,
    count: Out<u32>,
    out: Properties<QueueGroupProperties>,
) -> Status {
    const COMPUTE: u32 = 1;
    const COPY: u32 = 2;
    const COOPERATIVE: u32 = 4;
    let groups = CONFIG.engines.iter().enumerate().map(|(ordinal, &queues)| QueueGroupProperties {
        flags: if ordinal == 0 { COMPUTE | COPY | COOPERATIVE } else { COPY },
        max_fill_pattern: MAX_FILL_PATTERN,
        queues,
    });
    about(device, |_| fill_all(count, out, groups))
}

pub extern "C" fn zeDeviceGetMemoryProperties(
    device: Handle<Device>,
    count: Out<u32>,
    out: Properties<MemoryProperties>,
) -> Status {
    let (size, name) = (CONFIG.memory, name("HBM"));
    let memory = MemoryProperties { flags: 0, clock_rate: 1000, bus_width: 64, size, name };
    about(device, |_| fill_all(count, out, [memory]))
}

pub extern "C" fn zeDeviceGetMemoryAccessProperties(
    device: Handle<Device>,
    out: Properties<MemoryAccessProperties>,
) -> Status {
    const ACCESS: u32 = 1;
    const ATOMIC: u32 = 2;
    about(device, |_| {
        out.fill(MemoryAccessProperties {
            host: ACCESS,
            device: ACCESS | ATOMIC,
            shared_single_device: ACCESS | ATOMIC,
            shared_cross_device: 0,
            system: 0,
        })
    })
}

pub extern "C" fn zeDeviceGetCacheProperties(
    device: Handle<Device>,
    count: Out<u32>,
    out: Properties<CacheProperties>,
) -> Status {
    about(device, |_| fill_all(count, out, [CacheProperties { flags: 0, size: 1 << 20 }]))
}

pub extern "C" fn zeDeviceGetImageProperties(
    device: Handle<Device>,
    out: Properties<ImageProperties>,
) -> Status {
    let none = ImageProperties { max_dimensions: [0; 3], max_buffer_size: 0, other_limits: [0; 4] };
    about(device, |_| out.fill(none))
}

pub extern "C" fn zeDevicePciGetPropertiesExt(
    device: Handle<Device>,
    out: Properties<PciProperties>,
) -> Status {
    about(device, |index| {
        let address = [0, index as u32 + 1, 0, 0];
        out.fill(PciProperties { address, generation: -1, width: -1, bandwidth: -1 })
    })
}

pub extern "C" fn zeDeviceGetP2PProperties(
    device: Handle<Device>,
    peer: Handle<Device>,
    out: Properties<PeerProperties>,
) -> Status {
    call(|driver| {
        driver.objects.get(device).and(driver.objects.get(peer))?;
        out.fill(PeerProperties { flags: 1 }).map(drop)
    })
}

pub extern "C" fn zeDeviceCanAccessPeer(
    device: Handle<Device>,
    peer: Handle<Device>,
    out: Out<u8>,
) -> Status {
    answer(out, |driver| driver.objects.get(device).and(driver.objects.get(peer)).map(|_| 1))
}

pub extern "C" fn zeDeviceGetGlobalTimestamps(
    device: Handle<Device>,
    host: Out<u64>,
    out: Out<u64>,
) -> Status {
    about(device, |_| host.set(now()).and(out.set(now())))
}

pub extern "C" fn zeDeviceGetStatus(device: Handle<Device>) -> Status {
    call(|driver| driver.healthy(driver.objects.get(device)?.0))
}

pub extern "C" fn zeDeviceSynchronize(device: Handle<Device>) -> Status {
    call(|driver| {
        let (device, last) = (driver.objects.get(device)?.0, driver.engines.last_job);
        wait(driver, u64::MAX, &[device], |driver| {
            !driver.pending().any(|job| job.device == device && job.number <= last)
        })?;
        driver.healthy(device)
    })
}

//! The arguments of the driver's ioctls, as Linux's `kfd_ioctl.h` lays them out.
//!
//! Later kernels append fields, so a structure here may be only the start of the caller's.

pub const VRAM: u32 = 1 << 0;
pub const GTT: u32 = 1 << 1;
pub const USERPTR: u32 = 1 << 2;
pub const PUBLIC: u32 = 1 << 29;
pub const EXECUTABLE: u32 = 1 << 30;
pub const WRITABLE: u32 = 1 << 31;

#[repr(C)]
pub struct Version {
    pub major: u32,
    pub minor: u32,
}

#[repr(C)]
pub struct CreateQueue {
    pub ring: u64,
    pub write_pointer: u64,
    pub read_pointer: u64,
    pub doorbell_offset: u64,
    pub ring_size: u32,
    pub gpu_id: u32,
    pub kind: u32,
    pub percentage: u32,
    pub priority: u32,
    pub id: u32,
}

#[repr(C)]
pub struct UpdateQueue {
    pub ring: u64,
    pub id: u32,
    pub ring_size: u32,
    pub percentage: u32,
}

#[repr(C)]
pub struct ClockCounters {
    /// Those of the GPU, the CPU and the system.
    pub counters: [u64; 3],
    pub frequency: u64,
}

#[repr(C)]
pub struct GetApertures {
    pub devices: *mut DeviceApertures,
    pub count: u32,
}

/// Each range is its first and its last address.
#[repr(C)]
pub struct DeviceApertures {
    pub lds: [u64; 2],
    pub scratch: [u64; 2],
    pub virtual_memory: [u64; 2],
    pub gpu_id: u32,
}

#[repr(C)]
pub struct CreateEvent {
    pub page_offset: u64,
    pub trigger_data: u32,
    pub kind: u32,
    pub auto_reset: u32,
    pub node: u32,
    pub id: u32,
    pub slot: u32,
}

#[repr(C)]
pub struct WaitEvents {
    pub events: *mut EventData,
    pub count: u32,
    pub wait_for_all: u32,
    pub timeout_ms: u32,
    pub result: u32,
}

#[repr(C)]
pub struct EventData {
    pub payload: EventPayload,
    pub extension: u64,
    pub id: u32,
}

#[repr(C)]
pub union EventPayload {
    /// Of a signal event: the age that the waiter last saw, or 0.
    pub age: u64,
    pub exception: MemoryException,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct MemoryException {
    pub not_present: u32,
    pub read_only: u32,
    pub no_execute: u32,
    pub imprecise: u32,
    pub address: u64,
    pub gpu_id: u32,
    pub error_type: u32,
}

#[repr(C)]
pub struct Allocate {
    pub address: u64,
    pub size: u64,
    pub handle: u64,
    /// The answer for `mmap`; with `USERPTR`, the host address to pin.
    pub mmap_offset: u64,
    pub gpu_id: u32,
    pub flags: u32,
}

#[repr(C)]
pub struct Map {
    pub handle: u64,
    pub gpu_ids: *const u32,
    pub count: u32,
    pub done: u32,
}

#[repr(C)]
pub struct AvailableMemory {
    pub bytes: u64,
    pub gpu_id: u32,
}

#[repr(C)]
pub struct DmaBufInfo {
    pub size: u64,
    pub metadata: u64,
    pub metadata_size: u32,
    pub gpu_id: u32,
    pub flags: u32,
    pub fd: i32,
}

#[repr(C)]
pub struct ImportDmaBuf {
    pub address: u64,
    pub handle: u64,
    pub gpu_id: u32,
    pub fd: i32,
}

#[repr(C)]
pub struct ExportDmaBuf {
    pub handle: u64,
    pub flags: u32,
    pub fd: i32,
}

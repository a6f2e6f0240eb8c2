//! Launches of kernels and host functions.

use std::ffi::c_void;

use super::prelude::*;
use crate::launch::{Arguments, Attributes, Shape};
use crate::limits::ACCESS_POLICY_WINDOW;
use crate::module::Function;
use crate::stream::Event;

constants!(CUlaunchAttributeID:
    CU_LAUNCH_ATTRIBUTE_IGNORE, CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW,
    CU_LAUNCH_ATTRIBUTE_COOPERATIVE, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
    CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE,
    CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT,
    CU_LAUNCH_ATTRIBUTE_PRIORITY, CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP,
    CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN, CU_LAUNCH_ATTRIBUTE_PREFERRED_CLUSTER_DIMENSION,
    CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT, CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE,
    CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT,
    CU_LAUNCH_ATTRIBUTE_NVLINK_UTIL_CENTRIC_SCHEDULING);

pub extern "C" fn cuLaunchKernel(
    function: Id<Function>,
    grid_x: u32,
    grid_y: u32,
    grid_z: u32,
    block_x: u32,
    block_y: u32,
    block_z: u32,
    shared_bytes: u32,
    stream: Id<Stream>,
    pointers: In<In<u8>>,
    extra: In<In<u8>>,
) -> Status {
    let shape =
        Shape { grid: [grid_x, grid_y, grid_z], block: [block_x, block_y, block_z], shared_bytes };
    call(|driver| {
        driver.launch(function, shape, stream, Arguments { pointers, extra }, Attributes::new())
    })
}

pub extern "C" fn cuLaunchCooperativeKernel(
    function: Id<Function>,
    grid_x: u32,
    grid_y: u32,
    grid_z: u32,
    block_x: u32,
    block_y: u32,
    block_z: u32,
    shared_bytes: u32,
    stream: Id<Stream>,
    pointers: In<In<u8>>,
) -> Status {
    let (grid, block) = ([grid_x, grid_y, grid_z], [block_x, block_y, block_z]);
    let arguments = Arguments { pointers, extra: In::NULL };
    call(|driver| {
        driver.launch(
            function,
            Shape { grid, block, shared_bytes },
            stream,
            arguments,
            [(CU_LAUNCH_ATTRIBUTE_COOPERATIVE, [1; 16])].into(),
        )
    })
}

/// `CUlaunchConfig`
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Config {
    shape: Shape,
    stream: Id<Stream>,
    attributes: In<Attribute>,
    count: u32,
}

/// `CUlaunchAttribute`, with its union as words.
#[repr(C)]
#[derive(Clone, Copy)]
pub(super) struct Attribute {
    pub id: u32,
    pub padding: u32,
    pub value: [u32; 16],
}

impl Attribute {
    fn long(&self, index: usize) -> u64 {
        u64::from(self.value[2 * index]) | u64::from(self.value[2 * index + 1]) << 32
    }

    /// The event to record once the kernel has run, which is the latest that either kind may fire.
    fn event(&self) -> Option<Id<Event>> {
        let ids =
            [CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT, CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT];
        ids.contains(&self.id).then(|| Id::new(self.long(0)))
    }

    pub fn check(&self) -> Result {
        let Self { id, value, .. } = *self;
        let valid = match id {
            CU_LAUNCH_ATTRIBUTE_IGNORE
            | CU_LAUNCH_ATTRIBUTE_COOPERATIVE
            | CU_LAUNCH_ATTRIBUTE_PRIORITY
            | CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT
            | CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT => true,
            CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW => {
                let (bytes, hit_ratio) = (self.long(1), f32::from_bits(value[4]));
                bytes <= ACCESS_POLICY_WINDOW.into() && (0.0..=1.0).contains(&hit_ratio)
            }
            CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION
            | CU_LAUNCH_ATTRIBUTE_PREFERRED_CLUSTER_DIMENSION => {
                let single = value[..3].iter().all(|&blocks| blocks <= 1);
                require!(single, CUDA_ERROR_INVALID_CLUSTER_SIZE, "the device has no clusters");
                true
            }
            CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE => value[0] <= 2,
            CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION
            | CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN
            | CU_LAUNCH_ATTRIBUTE_NVLINK_UTIL_CENTRIC_SCHEDULING => value[0] <= 1,
            // There is one domain, and its number is a byte.
            CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP => value[0] as u16 == 0,
            CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE => value[0] <= 1,
            CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT => {
                (-1..=100).contains(&(value[0] as i32))
            }
            _ => false,
        };
        require!(
            valid,
            CUDA_ERROR_INVALID_VALUE,
            "launch attribute {id} is unknown or out of range"
        );
        Ok(())
    }
}

pub extern "C" fn cuLaunchKernelEx(
    config: In<Config>,
    function: Id<Function>,
    pointers: In<In<u8>>,
    extra: In<In<u8>>,
) -> Status {
    call(|driver| {
        let Config { shape, stream, attributes, count } = config.get()?;
        let attributes = attributes.all(count as usize)?;
        attributes.iter().try_for_each(Attribute::check)?;
        let updatable = |it: &Attribute| {
            it.id == CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE && it.value[0] != 0
        };
        let own = driver.stream(stream)?;
        let valid = driver.streams[own].capture.is_some() || !attributes.iter().any(updatable);
        require!(valid, CUDA_ERROR_INVALID_VALUE, "only a graph's node can be device-updatable");
        let events = Vec::from_iter(attributes.iter().filter_map(Attribute::event));
        for &event in &events {
            let timed = driver.events.get(event)?.timed;
            require!(!timed, CUDA_ERROR_INVALID_VALUE, "an attribute's event must disable timing");
        }
        let attributes = attributes.iter().map(|it| (it.id, it.value)).collect();
        driver.launch(function, shape, stream, Arguments { pointers, extra }, attributes)?;
        events.into_iter().try_for_each(|event| {
            driver.stream(stream).and_then(|stream| driver.record_event(event, stream))
        })
    })
}

pub extern "C" fn cuLaunchHostFunc(
    stream: Id<Stream>,
    function: Option<unsafe extern "C" fn(*mut c_void)>,
    data: usize,
) -> Status {
    call(|driver| {
        let function = function.ok_or_else(|| error!(CUDA_ERROR_INVALID_VALUE, "no function"))?;
        driver.stream(stream).and_then(|stream| driver.submit(stream, Work::Host(function, data)))
    })
}

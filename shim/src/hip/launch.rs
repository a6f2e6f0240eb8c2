//! The launch calls, each turned into a [`Request`].

use std::cell::RefCell;
use std::ffi::{c_uint, c_void};
use std::{ptr, slice};

use krec_capture::{Dim3, Shape};
use krec_device::hip::abi::*;
use krec_device::streams::Stream;

use super::pending::Request;
use super::{Call, Handle};
use crate::hook::{Status, array};
use crate::streamed::{Values, afterwards};

fn shape(grid: dim3, block: dim3, shared_bytes: usize) -> Shape {
    let three = |dim3 { x, y, z }| Dim3([x, y, z]);
    Shape::new(three(grid), three(block), shared_bytes.try_into().unwrap_or(u32::MAX))
}

fn is_cooperative(attributes: &[hipLaunchAttribute]) -> bool {
    attributes.iter().any(|it| it.id == hipLaunchAttributeCooperative && it.val[..4] != [0; 4])
}

pub unsafe fn by_stub(
    call: &Call,
    stub: Handle,
    grid: dim3,
    block: dim3,
    parameters: Values,
    shared: usize,
    stream: Stream,
) -> Status {
    Request::new(stub, shape(grid, block, shared), stream, parameters).make(call)
}

pub unsafe fn cooperative_by_stub(
    call: &Call,
    stub: Handle,
    grid: dim3,
    block: dim3,
    parameters: Values,
    shared: c_uint,
    stream: Stream,
) -> Status {
    let request = Request::new(stub, shape(grid, block, shared as usize), stream, parameters);
    Request { cooperative: true, ..request }.make(call)
}

pub unsafe fn configured_by_stub(
    call: &Call,
    config: *const hipLaunchConfig_t,
    stub: Handle,
    parameters: Values,
) -> Status {
    // SAFETY: it is null or a configuration, with that many attributes.
    unsafe {
        let Some(config) = config.as_ref() else { return call.forward() };
        let shape = shape(config.gridDim, config.blockDim, config.dynamicSmemBytes);
        let cooperative = is_cooperative(array(config.attrs, config.numAttrs));
        Request { cooperative, ..Request::new(stub, shape, config.stream, parameters) }.make(call)
    }
}

pub unsafe fn configured(
    call: &Call,
    config: *const HIP_LAUNCH_CONFIG,
    function: Handle,
    parameters: Values,
    extra: Values,
) -> Status {
    // SAFETY: it is null or a configuration, with that many attributes.
    unsafe {
        let Some(it) = config.as_ref() else { return call.forward() };
        let (grid, block) =
            ([it.gridDimX, it.gridDimY, it.gridDimZ], [it.blockDimX, it.blockDimY, it.blockDimZ]);
        let shape = Shape::new(Dim3(grid), Dim3(block), it.sharedMemBytes);
        let cooperative = is_cooperative(array(it.attrs, it.numAttrs));
        Request { extra, cooperative, ..Request::new(function, shape, it.hStream, parameters) }
            .make(call)
    }
}

pub unsafe fn in_blocks(
    call: &Call,
    function: Handle,
    [grid, block]: [[c_uint; 3]; 2],
    shared: c_uint,
    stream: Stream,
    [parameters, extra]: [Values; 2],
) -> Status {
    let request =
        Request::new(function, Shape::new(Dim3(grid), Dim3(block), shared), stream, parameters);
    Request { extra, cooperative: call.name == "hipModuleLaunchCooperativeKernel", ..request }
        .make(call)
}

pub unsafe fn in_work_items(
    call: &Call,
    function: Handle,
    [items, block]: [[c_uint; 3]; 2],
    shared: usize,
    stream: Stream,
    [parameters, extra]: [Values; 2],
) -> Status {
    let shape = Shape::covering(Dim3(items), Dim3(block), shared.try_into().unwrap_or(u32::MAX));
    Request { extra, ..Request::new(function, shape, stream, parameters) }.make(call)
}

thread_local! {
    /// The launches that `hipConfigureCall` has begun, the latest last, each with its arguments.
    static BEGUN: RefCell<Vec<(Shape, Stream, Vec<u8>)>> = const { RefCell::new(Vec::new()) };
}

pub unsafe fn begin(call: &Call, grid: dim3, block: dim3, shared: usize, stream: Stream) -> Status {
    let begun = (shape(grid, block, shared), stream, Vec::new());
    afterwards(call, |_| _ = BEGUN.try_with(|all| all.borrow_mut().push(begun)))
}

pub unsafe fn add_argument(
    call: &Call,
    value: *const c_void,
    size: usize,
    offset: usize,
) -> Status {
    afterwards(call, |_| {
        let _ = BEGUN.try_with(|all| {
            if let Some((_, _, packed)) = all.borrow_mut().last_mut().filter(|_| size > 0) {
                packed.resize(packed.len().max(offset + size), 0);
                // SAFETY: the runtime has just read the same bytes.
                packed[offset..][..size]
                    .copy_from_slice(unsafe { slice::from_raw_parts(value.cast(), size) });
            }
        });
    })
}

pub unsafe fn finish(call: &Call, stub: Handle) -> Status {
    let Ok(Some((shape, stream, packed))) = BEGUN.try_with(|all| all.borrow_mut().pop()) else {
        return call.forward();
    };
    Request { packed: Some(&packed), ..Request::new(stub, shape, stream, ptr::null_mut()) }
        .make(call)
}

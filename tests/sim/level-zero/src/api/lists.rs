//! Command queues and lists: making them, running them and waiting for them.

use std::sync::Arc;

use crate::abi::{Descriptor, In, Out, bodies};
use crate::command::Command;
use crate::config::CONFIG;
use crate::driver::{Context, Device, Driver, Place};
use crate::engine::EngineId;
use crate::error::{Result, Status, accept, complaint, refusal, require};
use crate::event::{Event, Fence};
use crate::handle::Handle;
use crate::list::{Events, List, Queue, append_all};
use crate::process::{answer, call};

bodies! {
    QueueDesc = 0xe { ordinal: u32, index: u32, flags: u32, mode: u32, priority: u32 }
    ListDesc = 0xf { ordinal: u32, flags: u32 }
}

const QUEUE_IN_ORDER: u32 = 1 << 1;
const LIST_IN_ORDER: u32 = 1 << 3;
const LIST_CLONEABLE: u32 = 1 << 4;
const SYNCHRONOUS: u32 = 1;
/// The `stype` of Intel's hint that copies may go to a copy engine. SYCL's second adapter gives it.
const COPY_OFFLOAD_HINT: u32 = 0x3001b;
/// The `stype` that makes a list mutable. The calls that would change it are not implemented.
const MUTABLE: u32 = 0x20016;

fn engines_of(ordinal: u32) -> Result<u32> {
    let engines = CONFIG.engines.get(ordinal as usize).copied();
    engines.ok_or_else(|| complaint!(InvalidArgument, "there is no queue group {ordinal}"))
}

fn new_queue(place: Place, QueueDesc { ordinal, index, mode, .. }: QueueDesc) -> Result<Queue> {
    require!(index < engines_of(ordinal)?, InvalidArgument, "group {ordinal} has no queue {index}");
    let engine = EngineId { device: place.device, ordinal, index };
    Ok(Queue { place, engine, synchronous: mode == SYNCHRONOUS, last_job: 0 })
}

fn new_list(place: Place, ordinal: u32, in_order: bool) -> List {
    let (cloneable, closed, capturing) = (false, false, None);
    List {
        place,
        ordinal,
        in_order,
        cloneable,
        immediate: None,
        closed,
        capturing,
        commands: Vec::new(),
    }
}

impl Driver {
    /// The queue inside an immediate list.
    pub(super) fn immediate(&self, list: Handle<List>) -> Result<Queue> {
        let queue = self.objects.get(list)?.immediate;
        queue.ok_or_else(|| complaint!(InvalidArgument, "the list is not immediate"))
    }
}

pub extern "C" fn zeCommandQueueCreate(
    context: Handle<Context>,
    device: Handle<Device>,
    descriptor: Descriptor<QueueDesc>,
    out: Out<Handle<Queue>>,
) -> Status {
    answer(out, |driver| {
        let queue = new_queue(driver.place(context, device)?, descriptor.read()?)?;
        Ok(driver.objects.add(queue))
    })
}

pub extern "C" fn zeCommandQueueDestroy(queue: Handle<Queue>) -> Status {
    call(|driver| {
        let has_fences = driver.objects.all::<Fence>().any(|(_, fence)| fence.queue == queue);
        require!(!has_fences, HandleObjectInUse, "the queue still has fences");
        driver.destroy(queue)
    })
}

pub extern "C" fn zeCommandQueueExecuteCommandLists(
    handle: Handle<Queue>,
    count: u32,
    lists: In<Handle<List>>,
    fence: Handle<Fence>,
) -> Status {
    call(|driver| {
        let (mut queue, id) = (*driver.objects.get(handle)?, driver.objects.id(handle)?);
        let mut commands = driver.executable(queue, lists.slice(count as usize)?)?;
        if let Some(fence) = fence.optional() {
            let (uses, fence) = (vec![driver.objects.id(fence)?], driver.objects.get(fence)?);
            require!(
                fence.queue == handle,
                InvalidSynchronizationObject,
                "the fence is another queue's"
            );
            let signal = Some(fence.signal.clone());
            commands.push((Arc::new(Command { signal, uses, ..Command::default() }), None));
        }
        driver.submit(&mut queue, id, commands)?;
        *driver.objects.get_mut(handle)? = queue;
        queue.finish_if_synchronous(driver)
    })
}

pub extern "C" fn zeCommandQueueSynchronize(queue: Handle<Queue>, timeout_ns: u64) -> Status {
    call(|driver| driver.objects.get(queue).copied()?.synchronize(driver, timeout_ns))
}

pub extern "C" fn zeCommandQueueGetOrdinal(queue: Handle<Queue>, out: Out<u32>) -> Status {
    answer(out, |driver| Ok(driver.objects.get(queue)?.engine.ordinal))
}

pub extern "C" fn zeCommandQueueGetIndex(queue: Handle<Queue>, out: Out<u32>) -> Status {
    answer(out, |driver| Ok(driver.objects.get(queue)?.engine.index))
}

pub extern "C" fn zeCommandListCreate(
    context: Handle<Context>,
    device: Handle<Device>,
    descriptor: Descriptor<ListDesc>,
    out: Out<Handle<List>>,
) -> Status {
    answer(out, |driver| {
        let place = driver.place(context, device)?;
        let (ListDesc { ordinal, flags }, _) = descriptor.extended(&[MUTABLE])?;
        engines_of(ordinal)?;
        let list = new_list(place, ordinal, flags & LIST_IN_ORDER != 0);
        Ok(driver.objects.add(List { cloneable: flags & LIST_CLONEABLE != 0, ..list }))
    })
}

pub extern "C" fn zeCommandListCreateImmediate(
    context: Handle<Context>,
    device: Handle<Device>,
    descriptor: Descriptor<QueueDesc>,
    out: Out<Handle<List>>,
) -> Status {
    answer(out, |driver| {
        let place = driver.place(context, device)?;
        let (wanted, _) = descriptor.extended(&[COPY_OFFLOAD_HINT])?;
        let list = new_list(place, wanted.ordinal, wanted.flags & QUEUE_IN_ORDER != 0);
        Ok(driver.objects.add(List { immediate: Some(new_queue(place, wanted)?), ..list }))
    })
}

pub extern "C" fn zeCommandListCreateCloneExp(
    list: Handle<List>,
    out: Out<Handle<List>>,
) -> Status {
    answer(out, |driver| {
        let list = driver.objects.get(list)?.clone();
        require!(
            list.cloneable && list.closed,
            InvalidArgument,
            "the list is not cloneable and closed"
        );
        Ok(driver.objects.add(list))
    })
}

pub extern "C" fn zeCommandListDestroy(list: Handle<List>) -> Status {
    call(|driver| driver.destroy(list))
}

pub extern "C" fn zeCommandListClose(list: Handle<List>) -> Status {
    call(|driver| {
        let list = driver.objects.get_mut(list)?;
        list.closed = list.immediate.is_none();
        Ok(())
    })
}

pub extern "C" fn zeCommandListReset(list: Handle<List>) -> Status {
    call(|driver| {
        driver.idle(list)?;
        let list = driver.objects.get_mut(list)?;
        list.closed = false;
        list.commands.clear();
        Ok(())
    })
}

pub extern "C" fn zeCommandListHostSynchronize(list: Handle<List>, timeout_ns: u64) -> Status {
    call(|driver| {
        accept!(
            driver.objects.get(list)?.capturing.is_none(),
            GraphCaptureUnsupported,
            "the list captures"
        );
        driver.immediate(list)?.synchronize(driver, timeout_ns)
    })
}

pub extern "C" fn zeCommandListImmediateAppendCommandListsExp(
    list: Handle<List>,
    count: u32,
    lists: In<Handle<List>>,
    signal: Handle<Event>,
    wait_count: u32,
    waits: In<Handle<Event>>,
) -> Status {
    call(|driver| {
        let commands = driver.executable(driver.immediate(list)?, lists.slice(count as usize)?)?;
        append_all(driver, list, commands, Events(signal, wait_count, waits))
    })
}

pub extern "C" fn zeCommandListGetDeviceHandle(
    list: Handle<List>,
    out: Out<Handle<Device>>,
) -> Status {
    answer(out, |driver| Ok(driver.devices[driver.objects.get(list)?.place.device]))
}

pub extern "C" fn zeCommandListGetContextHandle(
    list: Handle<List>,
    out: Out<Handle<Context>>,
) -> Status {
    answer(out, |driver| Ok(driver.objects.get(list)?.place.context))
}

pub extern "C" fn zeCommandListGetOrdinal(list: Handle<List>, out: Out<u32>) -> Status {
    answer(out, |driver| Ok(driver.objects.get(list)?.ordinal))
}

pub extern "C" fn zeCommandListImmediateGetIndex(list: Handle<List>, out: Out<u32>) -> Status {
    answer(out, |driver| {
        let queue = driver.objects.get(list)?.immediate;
        Ok(queue
            .ok_or_else(|| refusal!(InvalidArgument, "the list is not immediate"))?
            .engine
            .index)
    })
}

pub extern "C" fn zeCommandListIsImmediate(list: Handle<List>, out: Out<u8>) -> Status {
    answer(out, |driver| Ok(driver.objects.get(list)?.immediate.is_some().into()))
}

//! Graphs, which come from capturing one immediate list.

use std::mem;

use crate::abi::{Chain, In, Out};
use crate::error::{Status, accept, refusal, require};
use crate::event::Event;
use crate::handle::Handle;
use crate::list::{Events, ExecutableGraph, Graph, List, append_all};
use crate::process::{answer, call};

pub extern "C" fn zeCommandListBeginGraphCaptureExt(list: Handle<List>, chain: Chain) -> Status {
    call(|driver| {
        chain.allow(&[])?;
        driver.immediate(list)?;
        let list = driver.objects.get_mut(list)?;
        require!(!list.capturing, InvalidArgument, "the list captures already");
        list.capturing = true;
        Ok(())
    })
}

pub extern "C" fn zeCommandListIsGraphCaptureEnabledExt(list: Handle<List>) -> Status {
    call(|driver| match driver.objects.get(list)?.capturing {
        true => Err(refusal!(QueryTrue, "")),
        false => Err(refusal!(QueryFalse, "")),
    })
}

pub extern "C" fn zeCommandListEndGraphCaptureExt(
    list: Handle<List>,
    chain: Chain,
    out: Out<Handle<Graph>>,
) -> Status {
    answer(out, |driver| {
        chain.allow(&[])?;
        let (id, list) = (driver.objects.id(list)?, driver.objects.get_mut(list)?);
        accept!(mem::take(&mut list.capturing), CommandListNotCapturing, "no capture has begun");
        let commands = mem::take(&mut list.commands);
        let graph = Graph { place: list.place, ordinal: list.ordinal, commands };
        let captured =
            driver.objects.all::<Event>().filter(|(_, event)| event.captured_by == Some(id));
        for event in Vec::from_iter(captured.map(|(handle, _)| handle)) {
            driver.objects.get_mut(event)?.captured_by = None;
        }
        Ok(driver.objects.add(graph))
    })
}

pub extern "C" fn zeGraphIsEmptyExt(graph: Handle<Graph>) -> Status {
    call(|driver| match driver.objects.get(graph)?.commands.is_empty() {
        true => Err(refusal!(QueryTrue, "")),
        false => Err(refusal!(QueryFalse, "")),
    })
}

pub extern "C" fn zeGraphInstantiateExt(
    graph: Handle<Graph>,
    chain: Chain,
    out: Out<Handle<ExecutableGraph>>,
) -> Status {
    answer(out, |driver| {
        chain.allow(&[])?;
        let graph = driver.objects.get(graph)?.clone();
        Ok(driver.objects.add(ExecutableGraph(graph)))
    })
}

pub extern "C" fn zeCommandListAppendGraphExt(
    list: Handle<List>,
    graph: Handle<ExecutableGraph>,
    chain: Chain,
    signal: Handle<Event>,
    wait_count: u32,
    waits: In<Handle<Event>>,
) -> Status {
    call(|driver| {
        chain.allow(&[])?;
        let (id, graph) = (driver.objects.id(graph)?, &driver.objects.get(graph)?.0);
        let queue = driver.immediate(list)?;
        queue.place.admits("graph", graph.place)?;
        let (made, used) = (graph.ordinal, queue.engine.ordinal);
        require!(made == used, InvalidCommandListType, "a graph of group {made} is run on {used}");
        let commands = graph.commands.iter().map(|command| (command.clone(), Some(id))).collect();
        append_all(driver, list, commands, Events(signal, wait_count, waits))
    })
}

pub extern "C" fn zeGraphDestroyExt(graph: Handle<Graph>) -> Status {
    call(|driver| driver.destroy(graph))
}

pub extern "C" fn zeExecutableGraphDestroyExt(graph: Handle<ExecutableGraph>) -> Status {
    call(|driver| driver.destroy(graph))
}

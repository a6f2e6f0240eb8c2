//! Graphs, which come from capturing an immediate list and those that wait for its events. As on a
//! GPU with one engine, the commands of them all run in the order of their capture.

use crate::abi::{Chain, In, Out};
use crate::driver::Driver;
use crate::error::{Result, Status, refusal, require};
use crate::event::Event;
use crate::handle::Handle;
use crate::list::{Events, ExecutableGraph, Graph, List, append_all};
use crate::process::{answer, call};

pub extern "C" fn zeCommandListBeginGraphCaptureExt(list: Handle<List>, chain: Chain) -> Status {
    call(|driver| {
        chain.allow(&[])?;
        require!(!driver.immediate(list)?.synchronous, InvalidArgument, "the list is synchronous");
        let List { place, ordinal, capturing, .. } = *driver.objects.get(list)?;
        require!(capturing.is_none(), InvalidArgument, "the list captures already");
        let graph = driver.objects.add(Graph { place, ordinal, commands: Vec::new() });
        driver.objects.get_mut(list)?.capturing = Some(graph);
        Ok(())
    })
}

pub extern "C" fn zeCommandListIsGraphCaptureEnabledExt(list: Handle<List>) -> Status {
    call(|driver| match driver.objects.get(list)?.capturing {
        Some(_) => Err(refusal!(QueryTrue, "")),
        None => Err(refusal!(QueryFalse, "")),
    })
}

pub extern "C" fn zeCommandListGetGraphExt(list: Handle<List>, out: Out<Handle<Graph>>) -> Status {
    answer(out, |driver| capture_of(driver, list))
}

fn capture_of(driver: &Driver, list: Handle<List>) -> Result<Handle<Graph>> {
    let graph = driver.objects.get(list)?.capturing;
    graph.ok_or_else(|| refusal!(CommandListNotCapturing, "no capture has begun"))
}

pub extern "C" fn zeCommandListEndGraphCaptureExt(
    list: Handle<List>,
    chain: Chain,
    out: Out<Handle<Graph>>,
) -> Status {
    answer(out, |driver| {
        chain.allow(&[])?;
        let graph = capture_of(driver, list)?;
        let lists = driver.objects.all::<List>().filter(|(_, list)| list.capturing == Some(graph));
        for list in Vec::from_iter(lists.map(|(handle, _)| handle)) {
            driver.objects.get_mut(list)?.capturing = None;
        }
        let captured =
            driver.objects.all::<Event>().filter(|(_, event)| event.captured_by == Some(graph));
        for event in Vec::from_iter(captured.map(|(handle, _)| handle)) {
            driver.objects.get_mut(event)?.captured_by = None;
        }
        Ok(graph)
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

//! Appending copies, fills and other commands that write memory.

use crate::abi::In;
use crate::command::{Command, Rows, Work};
use crate::driver::{Device, Driver};
use crate::error::{Result, Status, accept, require};
use crate::event::Event;
use crate::handle::Handle;
use crate::limits::MAX_FILL_PATTERN;
use crate::list::{Events, List, append};
use crate::memory::Kind;

/// `ze_copy_region_t`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct CopyRegion {
    origin: [u32; 3],
    extent: [u32; 3],
}

fn copy(driver: &Driver, list: &List, to: Rows, from: Rows, extent: [usize; 3]) -> Result<Command> {
    let (mut command, [width, height, depth]) = (Command::default(), extent);
    if extent.contains(&0) {
        return Ok(command);
    }
    let [target, source] = [to, from].map(|rows| {
        let size = (rows.row(height - 1, depth - 1) - rows.start).saturating_add(width);
        driver.memory.name(list.place.context, &mut command, rows.start, size)
    });
    let [to_device, from_device] = [target?, source?].map(|kind| kind == Some(Kind::Device));
    let to_host = from_device && !to_device;
    command.work = Work::Copy { to, from, extent, to_host };
    Ok(command)
}

pub extern "C" fn zeCommandListAppendMemoryCopy(
    list: Handle<List>,
    to: usize,
    from: usize,
    size: usize,
    signal: Handle<Event>,
    wait_count: u32,
    waits: In<Handle<Event>>,
) -> Status {
    append(list, Events(signal, wait_count, waits), |driver, list| {
        require!(
            to == from || to.abs_diff(from) >= size,
            OverlappingRegions,
            "the two ranges overlap"
        );
        let [to, from] = [to, from].map(|start| Rows { start, row_pitch: 0, slice_pitch: 0 });
        copy(driver, list, to, from, [size, 1, 1])
    })
}

pub extern "C" fn zeCommandListAppendMemoryCopyRegion(
    list: Handle<List>,
    to: usize,
    to_region: In<CopyRegion>,
    to_pitch: u32,
    to_slice_pitch: u32,
    from: usize,
    from_region: In<CopyRegion>,
    from_pitch: u32,
    from_slice_pitch: u32,
    signal: Handle<Event>,
    wait_count: u32,
    waits: In<Handle<Event>>,
) -> Status {
    let rows = |start: usize, region: CopyRegion, row_pitch: u32, slice_pitch: u32| {
        let [x, y, z] = region.origin.map(|n| n as usize);
        let whole =
            Rows { start, row_pitch: row_pitch as usize, slice_pitch: slice_pitch as usize };
        Rows { start: whole.row(y, z) + x, ..whole }
    };
    append(list, Events(signal, wait_count, waits), |driver, list| {
        let (to_region, from_region) = (to_region.get()?, from_region.get()?);
        require!(
            to_region.extent == from_region.extent,
            InvalidArgument,
            "the two regions differ in size"
        );
        let [width, height, depth] = to_region.extent.map(|n| n as usize);
        let to = rows(to, to_region, to_pitch, to_slice_pitch);
        let from = rows(from, from_region, from_pitch, from_slice_pitch);
        // A region of two dimensions has no depth.
        copy(driver, list, to, from, [width, height, depth.max(1)])
    })
}

pub extern "C" fn zeCommandListAppendMemoryFill(
    list: Handle<List>,
    start: usize,
    pattern: In<u8>,
    pattern_size: usize,
    size: usize,
    signal: Handle<Event>,
    wait_count: u32,
    waits: In<Handle<Event>>,
) -> Status {
    append(list, Events(signal, wait_count, waits), |driver, list| {
        let supported = pattern_size.is_power_of_two() && pattern_size <= MAX_FILL_PATTERN;
        require!(supported, InvalidSize, "a pattern cannot have {pattern_size} bytes");
        let mut command = Command::default();
        let kind = driver.memory.name(list.place.context, &mut command, start, size)?;
        accept!(kind.is_some() || size == 0, InvalidArgument, "{start:#x} is not allocated");
        let (range, pattern) = (start..start + size, pattern.slice(pattern_size)?.to_vec());
        command.work = Work::Fill { on_device: driver.memory.is_hidden(&range), range, pattern };
        Ok(command)
    })
}

/// Nothing migrates, so this only checks the range.
pub extern "C" fn zeCommandListAppendMemoryPrefetch(
    list: Handle<List>,
    start: usize,
    size: usize,
) -> Status {
    append(list, Events::NONE, |driver, list| {
        driver.memory.name(list.place.context, &mut Command::default(), start, size)?;
        Ok(Command::default())
    })
}

pub extern "C" fn zeCommandListAppendMemAdvise(
    list: Handle<List>,
    _device: Handle<Device>,
    start: usize,
    size: usize,
    _advice: u32,
) -> Status {
    zeCommandListAppendMemoryPrefetch(list, start, size)
}

pub extern "C" fn zeCommandListAppendWriteGlobalTimestamp(
    list: Handle<List>,
    to: usize,
    signal: Handle<Event>,
    wait_count: u32,
    waits: In<Handle<Event>>,
) -> Status {
    append(list, Events(signal, wait_count, waits), |driver, list| {
        let mut command = Command::from(Work::WriteTime(to));
        driver.memory.name(list.place.context, &mut command, to, size_of::<u64>())?;
        Ok(command)
    })
}

pub extern "C" fn zeCommandListAppendQueryKernelTimestamps(
    list: Handle<List>,
    count: u32,
    events: In<Handle<Event>>,
    to: usize,
    offsets: In<usize>,
    signal: Handle<Event>,
    wait_count: u32,
    waits: In<Handle<Event>>,
) -> Status {
    const RESULT_BYTES: usize = 4 * size_of::<u64>();
    append(list, Events(signal, wait_count, waits), |driver, list| {
        let (mut command, mut results) = (Command::default(), Vec::new());
        for (index, &event) in events.slice(count as usize)?.iter().enumerate() {
            let event = driver.event_for(list, &mut command, event)?;
            require!(
                event.traits.timestamps,
                InvalidSynchronizationObject,
                "the event has no timestamps"
            );
            let offset = if offsets.is_null() {
                index * RESULT_BYTES
            } else {
                offsets.slice(index + 1)?[index]
            };
            driver.memory.name(list.place.context, &mut command, to + offset, RESULT_BYTES)?;
            results.push((event.signal.clone(), to + offset));
        }
        Ok(Command { work: Work::WriteKernelTimes(results), ..command })
    })
}

//! The six ways to append a launch.

use krec_image::level_zero::ParameterKind;

use crate::abi::{Body, Chain, In, bodies};
use crate::command::{Command, Work};
use crate::driver::Driver;
use crate::error::{Result, Status, accept, require};
use crate::event::Event;
use crate::handle::Handle;
use crate::kernel::{GroupCount, Kernel};
use crate::limits::MAX_COOPERATIVE_GROUPS;
use crate::list::{Events, List, append};

bodies! {
    CooperativeDesc = 0x20036 { is_cooperative: u8 }
}

fn is_cooperative(chain: Chain) -> Result<bool> {
    chain.allow(&[CooperativeDesc::STYPE])?;
    Ok(chain.find::<CooperativeDesc>().is_some_and(|found| found.is_cooperative != 0))
}

fn direct(
    driver: &Driver,
    list: &List,
    kernel: Handle<Kernel>,
    count: GroupCount,
    cooperative: bool,
) -> Result<Command> {
    let groups = count.0.into_iter().fold(1, u32::saturating_mul);
    let fits = !cooperative || groups <= MAX_COOPERATIVE_GROUPS;
    accept!(fits, InvalidArgument, "{groups} groups are too many to cooperate");
    let mut command = Command::default();
    command.work = Work::Launch(driver.freeze(list, &mut command, kernel)?, count);
    Ok(command)
}

fn indirect(
    driver: &Driver,
    list: &List,
    kernels: &[Handle<Kernel>],
    how_many: Option<usize>,
    counts: usize,
) -> Result<Command> {
    let mut command = Command::default();
    let buffers = [(counts, kernels.len() * size_of::<GroupCount>())];
    for (start, size) in buffers.into_iter().chain(how_many.map(|start| (start, size_of::<u32>())))
    {
        let kind = driver.memory.name(list.place.context, &mut command, start, size)?;
        require!(kind.is_some(), InvalidArgument, "the device cannot read counts at {start:#x}");
    }
    let launches = kernels.iter().map(|&kernel| driver.freeze(list, &mut command, kernel));
    let launches = launches.collect::<Result<_>>()?;
    Ok(Command { work: Work::LaunchIndirect { launches, how_many, counts }, ..command })
}

pub extern "C" fn zeCommandListAppendLaunchKernel(
    list: Handle<List>,
    kernel: Handle<Kernel>,
    count: In<GroupCount>,
    signal: Handle<Event>,
    wait_count: u32,
    waits: In<Handle<Event>>,
) -> Status {
    append(list, Events(signal, wait_count, waits), |driver, list| {
        direct(driver, list, kernel, count.get()?, false)
    })
}

pub extern "C" fn zeCommandListAppendLaunchCooperativeKernel(
    list: Handle<List>,
    kernel: Handle<Kernel>,
    count: In<GroupCount>,
    signal: Handle<Event>,
    wait_count: u32,
    waits: In<Handle<Event>>,
) -> Status {
    append(list, Events(signal, wait_count, waits), |driver, list| {
        direct(driver, list, kernel, count.get()?, true)
    })
}

pub extern "C" fn zeCommandListAppendLaunchKernelWithParameters(
    list: Handle<List>,
    kernel: Handle<Kernel>,
    count: In<GroupCount>,
    chain: Chain,
    signal: Handle<Event>,
    wait_count: u32,
    waits: In<Handle<Event>>,
) -> Status {
    append(list, Events(signal, wait_count, waits), |driver, list| {
        direct(driver, list, kernel, count.get()?, is_cooperative(chain)?)
    })
}

/// As in Intel's driver, the kernel keeps the group size and the arguments.
pub extern "C" fn zeCommandListAppendLaunchKernelWithArguments(
    list: Handle<List>,
    kernel: Handle<Kernel>,
    count: GroupCount,
    group: GroupCount,
    arguments: In<In<u8>>,
    chain: Chain,
    signal: Handle<Event>,
    wait_count: u32,
    waits: In<Handle<Event>>,
) -> Status {
    append(list, Events(signal, wait_count, waits), |driver, list| {
        let target = driver.objects.get_mut(kernel)?;
        target.set_group(group.0)?;
        for (index, &value) in arguments.slice(target.function.parameters.len())?.iter().enumerate()
        {
            match target.parameter(index)? {
                (ParameterKind::Local, _) => {
                    target.set_argument(index, value.cast().get()?, In::NULL)?
                }
                (_, size) => target.set_argument(index, size, value)?,
            }
        }
        direct(driver, list, kernel, count, is_cooperative(chain)?)
    })
}

pub extern "C" fn zeCommandListAppendLaunchKernelIndirect(
    list: Handle<List>,
    kernel: Handle<Kernel>,
    count: usize,
    signal: Handle<Event>,
    wait_count: u32,
    waits: In<Handle<Event>>,
) -> Status {
    append(list, Events(signal, wait_count, waits), |driver, list| {
        indirect(driver, list, &[kernel], None, count)
    })
}

pub extern "C" fn zeCommandListAppendLaunchMultipleKernelsIndirect(
    list: Handle<List>,
    kernel_count: u32,
    kernels: In<Handle<Kernel>>,
    how_many: usize,
    counts: usize,
    signal: Handle<Event>,
    wait_count: u32,
    waits: In<Handle<Event>>,
) -> Status {
    append(list, Events(signal, wait_count, waits), |driver, list| {
        indirect(driver, list, kernels.slice(kernel_count as usize)?, Some(how_many), counts)
    })
}

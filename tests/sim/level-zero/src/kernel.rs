//! Kernels: the state that an application sets, and the frozen copy of it that is a launch.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use krec_image::level_zero::ParameterKind;

use crate::abi::In;
use crate::command::Command;
use crate::config::CONFIG;
use crate::driver::{Driver, Place};
use crate::error::{Result, accept, complaint, require};
use crate::handle::{Handle, Id, Object};
use crate::limits::{MAX_GROUP_SIZE, MAX_LOCAL_BYTES};
use crate::list::List;
use crate::program::{Function, Runner};
use crate::stats::STATS;

/// `ze_group_count_t`, and `ze_group_size_t`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct GroupCount(pub [u32; 3]);

#[derive(Clone)]
pub enum Argument {
    Value(Box<[u8]>),
    Pointer(usize),
    /// A number of bytes.
    Local(usize),
}

#[derive(Clone)]
pub struct State {
    pub arguments: Vec<Option<Argument>>,
    pub group: [u32; 3],
    pub offset: [u32; 3],
    pub indirect_access: u32,
}

#[derive(Clone)]
pub struct Kernel {
    pub place: Place,
    pub module: Id,
    pub function: Arc<Function>,
    pub state: State,
}

impl Object for Kernel {
    const NAME: &str = "kernel";
    const QUARANTINE: usize = 0;
}

/// A kernel as it was when it was appended.
pub type Launch = Kernel;

impl Kernel {
    pub fn new(place: Place, module: Id, function: Function) -> Self {
        let state = State {
            arguments: vec![None; function.parameters.len()],
            // As in `KernelImp::initialize` of Intel's driver.
            group: function.required_group.unwrap_or([1; 3]),
            offset: [0; 3],
            indirect_access: 0,
        };
        Self { place, module, function: Arc::new(function), state }
    }

    pub fn set_group(&mut self, group: [u32; 3]) -> Result {
        accept!(!group.contains(&0), InvalidArgument, "the group {group:?} is empty");
        let items = group.into_iter().fold(1, u32::saturating_mul);
        accept!(items <= MAX_GROUP_SIZE, InvalidGroupSizeDimension, "{group:?} is too large");
        let required = self.function.required_group.unwrap_or(group);
        accept!(group == required, InvalidGroupSizeDimension, "the kernel requires {required:?}");
        self.state.group = group;
        Ok(())
    }

    pub fn parameter(&self, index: usize) -> Result<(ParameterKind, usize)> {
        self.function.parameters.get(index).copied().ok_or_else(|| {
            complaint!(InvalidKernelArgumentIndex, "{} has no argument {index}", self.function.name)
        })
    }

    /// Like Intel's driver, this takes null for zero, and ignores bytes beyond the parameter.
    pub fn set_argument(&mut self, index: usize, size: usize, value: In<u8>) -> Result {
        let (kind, wanted) = self.parameter(index)?;
        let name = &self.function.name;
        require!(
            kind == ParameterKind::Local || value.is_null() || size >= wanted,
            InvalidKernelArgumentSize,
            "argument {index} of {name} has {wanted} bytes, not {size}"
        );
        self.state.arguments[index] = Some(match kind {
            ParameterKind::Local => Argument::Local(size),
            ParameterKind::Pointer if value.is_null() => Argument::Pointer(0),
            ParameterKind::Pointer => Argument::Pointer(value.cast().get()?),
            ParameterKind::Value if value.is_null() => Argument::Value(vec![0; wanted].into()),
            ParameterKind::Value => Argument::Value(value.slice(wanted)?.into()),
            ParameterKind::Handle => {
                return Err(complaint!(UnsupportedFeature, "there are no images or samplers"));
            }
        });
        Ok(())
    }

    fn dynamic_local_bytes(&self) -> usize {
        let sizes = self.state.arguments.iter().map(|argument| match argument {
            Some(Argument::Local(bytes)) => *bytes,
            _ => 0,
        });
        sizes.fold(0, usize::saturating_add)
    }

    pub fn run(&self, runner: &mut Runner, count: GroupCount) -> Result {
        if count.0.contains(&0) {
            return Ok(());
        }
        STATS.launches.fetch_add(1, Relaxed);
        STATS.local_bytes.store(self.dynamic_local_bytes(), Relaxed);
        if CONFIG.execute { runner.run(&self.function, &self.state, count.0) } else { Ok(()) }
    }
}

impl Driver {
    /// Freezes a kernel for `list`, and notes in `command` what it refers to.
    pub fn freeze(
        &self,
        list: &List,
        command: &mut Command,
        handle: Handle<Kernel>,
    ) -> Result<Launch> {
        let kernel = self.objects.get(handle)?;
        let name = &kernel.function.name;
        require!(list.ordinal == 0, InvalidCommandListType, "a copy-only list cannot run {name}");
        list.place.admits("kernel", kernel.place)?;
        require!(
            self.objects.is_alive(kernel.module),
            InvalidArgument,
            "{name} has lost its module"
        );
        let local = kernel.dynamic_local_bytes().saturating_add(kernel.function.local_bytes);
        accept!(local <= MAX_LOCAL_BYTES, OutOfDeviceMemory, "{name} wants {local} local bytes");
        command.uses.extend([self.objects.id(handle)?, kernel.module]);
        for (index, argument) in kernel.state.arguments.iter().enumerate() {
            require!(argument.is_some(), InvalidArgument, "argument {index} of {name} is not set");
            if let &Some(Argument::Pointer(address)) = argument
                && self.memory.find(address).is_some()
            {
                self.memory.name_argument(list.place.context, command, address, 1)?;
            }
        }
        Ok(kernel.clone())
    }
}

//! The kernel descriptor, and the state in which it has a wave start.
//!
//! Both are defined in LLVM's "User Guide for AMDGPU Backend", under "Kernel Descriptor" and
//! "Initial Kernel Execution State".

use std::mem;

use crate::access::{SCRATCH_BASE, SCRATCH_RESOURCE};
use crate::decode::{Code, Target};
use crate::memory::Bus;
use crate::vector::Workspace;
use crate::wave::{EXEC, JUNK, LANES, State, Wave, field, join, ones};
use crate::{Access, Cause, Launch};

const MAX_GROUP_ITEMS: u64 = 1024;
const MAX_LDS: u32 = 64 << 10;
const MAX_SCRATCH: u32 = 128 << 10;

/// What the waves of a dispatch have in common.
pub(crate) struct Kernel {
    pub launch: Launch,
    pub code: Code,
    pub workspace: Box<Workspace>,
    entry: u64,
    vector_registers: usize,
    mode: u32,
    /// COMPUTE_PGM_RSRC2, which chooses the registers that differ between waves.
    rsrc2: u32,
    user_registers: Vec<u32>,
}

fn require(holds: bool, otherwise: impl FnOnce() -> String) -> Result<(), Cause> {
    if holds { Ok(()) } else { Err(Cause::InvalidDispatch(otherwise())) }
}

fn check_sizes(launch: &Launch, fixed_lds: u32, fixed_scratch: u32) -> Result<(), Cause> {
    let Launch { grid_size, workgroup_size, .. } = launch;
    let items: u64 = workgroup_size.iter().map(|&size| u64::from(size)).product();
    require((1..=MAX_GROUP_ITEMS).contains(&items), || format!("a group of {workgroup_size:?}"))?;
    require(!grid_size.contains(&0), || format!("a grid of {grid_size:?}"))?;
    [
        ("LDS", launch.group_segment_size, fixed_lds, MAX_LDS),
        ("scratch", launch.private_segment_size, fixed_scratch, MAX_SCRATCH),
    ]
    .into_iter()
    .try_for_each(|(what, size, least, most)| {
        require((least..=most).contains(&size), || {
            format!("{size} bytes of {what}, where the kernel needs {least} and {most} exist")
        })
    })
}

/// The registers from s0 up that the descriptor's `properties` enable.
fn user_registers(launch: &Launch, properties: u32) -> Vec<u32> {
    let pair = |value: u64| [value as u32, (value >> 32) as u32];
    let inputs: [&[u32]; 7] = [
        &SCRATCH_RESOURCE,
        &pair(launch.packet_address),
        &pair(launch.queue_address),
        &pair(launch.kernarg_address),
        &pair(launch.dispatch_id),
        &pair(SCRATCH_BASE),
        &[launch.private_segment_size.next_multiple_of(4)],
    ];
    let enabled = inputs.into_iter().enumerate().filter(|(bit, _)| properties >> bit & 1 == 1);
    enabled.flat_map(|(_, words)| words).copied().collect()
}

impl Kernel {
    pub fn read(launch: Launch, bus: &mut Bus) -> Result<Self, Cause> {
        let address = launch.kernel_object;
        require(address.is_multiple_of(64), || {
            "the kernel descriptor is not aligned to 64 bytes".into()
        })?;
        let mut word = |offset: u64| bus.word(address + offset, Access::Read);
        check_sizes(&launch, word(0)?, word(4)?)?;
        let mut entry = address.wrapping_add(join(word(16)?, word(20)?));
        let (rsrc3, rsrc1, rsrc2, properties) = (word(44)?, word(48)?, word(52)?, word(56)?);
        require(entry != address && entry.is_multiple_of(256), || {
            format!("an entry point at {entry:#x}")
        })?;
        require(field(properties, 10, 1) == 0, || "the kernel is for waves of 32".into())?;

        let mut user_registers = user_registers(&launch, properties);
        let (preloaded, first) = (field(properties, 16, 7), field(properties, 23, 9));
        for index in first..first + preloaded {
            let argument = launch.kernarg_address.wrapping_add(4 * u64::from(index));
            user_registers.push(bus.word(argument, Access::Read)?);
        }
        if preloaded > 0 {
            // What comes first loads the same arguments, for firmware that cannot.
            entry = entry.wrapping_add(256);
        }
        let (enabled, count) = (user_registers.len(), field(rsrc2, 1, 5) as usize);
        require(enabled <= count, || format!("{enabled} user registers do not fit in {count}"))?;
        user_registers.resize(count, JUNK);

        let vector_registers = (field(rsrc1, 0, 6) as usize + 1) * 8;
        let first_accumulator = vector_registers.min((field(rsrc3, 0, 6) as usize + 1) * 4);
        let target = Target { vector_registers, first_accumulator, apertures: launch.apertures };
        Ok(Self {
            launch,
            code: Code::new(target),
            workspace: Box::default(),
            entry,
            vector_registers,
            mode: field(rsrc1, 12, 8) | field(rsrc1, 21, 1) << 8 | field(rsrc1, 23, 1) << 9,
            rsrc2,
            user_registers,
        })
    }

    /// Makes `wave` wave `number` of the group `index`, which has `size` work-items.
    pub fn start(&self, wave: &mut Wave, index: [u32; 3], size: [u32; 3], number: u32) {
        let v = mem::take(&mut wave.v);
        *wave = Wave { v, pc: self.entry, state: State::Running, mode: self.mode, ..Wave::ENDED };
        wave.v.clear();
        wave.v.resize(self.vector_registers, [JUNK; LANES]);

        let items: u32 = size.iter().product();
        let first = number * LANES as u32;
        wave.set_pair(EXEC, ones(items - first));

        let group_info = u32::from(number == 0) << 31 | number << 6 | items.div_ceil(LANES as u32);
        // The last is the wave's offset in scratch. Each wave has a scratch space to itself.
        let system = [(7, index[0]), (8, index[1]), (9, index[2]), (10, group_info), (0, 0)];
        let system = system.iter().filter(|(bit, _)| self.rsrc2 >> bit & 1 == 1);
        let values = self.user_registers.iter().chain(system.map(|(_, value)| value));
        wave.s.iter_mut().zip(values).for_each(|(register, value)| *register = *value);

        // gfx90a packs the work-item's indices into v0, ten bits each.
        let enabled = ones(10 * (field(self.rsrc2, 11, 2) + 1)) as u32;
        let ids = wave.v[0].iter_mut().zip(first..items);
        if items == size[0] {
            ids.for_each(|(id, item)| *id = item);
        } else {
            for (id, item) in ids {
                let (x, row) = (item % size[0], item / size[0]);
                *id = (x | (row % size[1]) << 10 | (row / size[1]) << 20) & enabled;
            }
        }
    }
}

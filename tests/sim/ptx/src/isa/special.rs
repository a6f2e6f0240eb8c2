//! The special registers.

use crate::grid::coordinates;
use crate::memory::{RESERVED_SHARED, WORKSPACE};
use crate::thread::{Machine, WARP_SIZE};

#[derive(Clone, Copy)]
pub enum Special {
    Scalar(fn(&Machine) -> u64),
    Component(fn(&Machine) -> [u32; 3], u8),
}

impl Special {
    pub fn component(name: &str, axis: &str) -> Option<Self> {
        let axis = ["x", "y", "z"].iter().position(|known| *known == axis)?;
        let read: fn(&Machine) -> [u32; 3] = match name {
            "%tid" => |m| coordinates(m.thread.index.into(), m.grid.launch.block),
            "%ntid" => |m| m.grid.launch.block,
            "%ctaid" => |m| m.block,
            "%nctaid" => |m| m.grid.launch.grid,
            _ => return None,
        };
        Some(Self::Component(read, axis as u8))
    }

    pub fn named(name: &str) -> Option<Self> {
        Some(Self::Scalar(match name {
            "%laneid" => |m| m.thread.lane().into(),
            "%warpid" => |m| u64::from(m.thread.index) / WARP_SIZE as u64,
            "%nwarpid" => |_| 64,
            // Every block runs on the one multiprocessor, and no grid is launched from another.
            "%smid" => |_| 0,
            "%nsmid" | "%gridid" => |_| 1,
            "%lanemask_eq" => |m| 1 << m.thread.lane(),
            "%lanemask_lt" => |m| (1 << m.thread.lane()) - 1,
            "%lanemask_le" => |m| (2 << m.thread.lane()) - 1,
            "%lanemask_ge" => |m| !0 << m.thread.lane(),
            "%lanemask_gt" => |m| !1 << m.thread.lane(),
            "%clock" | "%clock64" | "%globaltimer" | "%globaltimer_lo" => |m| m.grid.clock,
            "%clock_hi" | "%globaltimer_hi" => |m| m.grid.clock >> 32,
            "%dynamic_smem_size" => |m| m.grid.launch.dynamic_shared_bytes.into(),
            "%total_smem_size" => |m| m.shared.len() as u64,
            // Cooperative groups keep the scratch space of multi-warp tiles here.
            "%reserved_smem_offset_1" => |_| RESERVED_SHARED,
            // `get_grid_workspace` in cooperative_groups/details/driver_abi.h reads these two.
            "%envreg1" => |m| workspace(m) >> 32,
            "%envreg2" => workspace,
            _ => return None,
        }))
    }

    pub fn read(self, machine: &Machine) -> u64 {
        match self {
            Self::Scalar(read) => read(machine),
            Self::Component(read, axis) => read(machine)[usize::from(axis)].into(),
        }
    }
}

fn workspace(machine: &Machine) -> u64 {
    if machine.grid.launch.cooperative { WORKSPACE } else { 0 }
}

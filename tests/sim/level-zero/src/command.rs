//! What a list holds, and how an engine carries it out.

use std::ops::Range;
use std::ptr;
use std::sync::atomic::Ordering::Relaxed;

use crate::error::Result;
use crate::event::{Signal, now};
use crate::handle::Id;
use crate::kernel::{GroupCount, Launch};
use crate::memory::{Kind, Region, pages};
use crate::program::Runner;
use crate::stats::STATS;

#[derive(Default)]
pub struct Command {
    pub waits: Vec<Signal>,
    pub work: Work,
    pub signal: Option<Signal>,
    /// The objects and allocations that must exist until it has run.
    pub uses: Vec<Id>,
    /// The addresses that it names.
    pub ranges: Vec<Range<usize>>,
}

#[derive(Default)]
pub enum Work {
    #[default]
    Nothing,
    Reset(Signal),
    Copy {
        to: Rows,
        from: Rows,
        extent: [usize; 3],
        to_host: bool,
    },
    Fill {
        range: Range<usize>,
        pattern: Vec<u8>,
        on_device: bool,
    },
    WriteTime(usize),
    /// Writes the times of each signal to its address.
    WriteKernelTimes(Vec<(Signal, usize)>),
    Launch(Launch, GroupCount),
    /// The addresses of how many of the launches to make, and of their group counts.
    LaunchIndirect {
        launches: Vec<Launch>,
        how_many: Option<usize>,
        counts: usize,
    },
}

/// One side of a copy.
#[derive(Clone, Copy)]
pub struct Rows {
    pub start: usize,
    pub row_pitch: usize,
    pub slice_pitch: usize,
}

impl Rows {
    pub fn row(self, y: usize, z: usize) -> usize {
        self.start + y * self.row_pitch + z * self.slice_pitch
    }
}

impl From<Work> for Command {
    fn from(work: Work) -> Self {
        Self { work, ..Self::default() }
    }
}

impl Command {
    pub fn launches(&self) -> &[Launch] {
        match &self.work {
            Work::Launch(launch, _) => std::slice::from_ref(launch),
            Work::LaunchIndirect { launches, .. } => launches,
            _ => &[],
        }
    }

    pub fn names(&self, region: &Region) -> bool {
        self.ranges.iter().any(|range| region.overlaps(range))
    }

    /// Whether the region is resident while this runs on `device`.
    pub fn reaches(&self, device: usize, region: &Region) -> bool {
        let flag = match region.kind {
            Kind::Host => 1,
            Kind::Device if region.device == Some(device) => 2,
            Kind::Device => 0,
            Kind::Shared => 4,
        };
        self.names(region)
            || self.launches().iter().any(|launch| {
                launch.place.context == region.context
                    && (region.resident[device] || launch.state.indirect_access & flag != 0)
            })
    }
}

impl Work {
    /// # Safety
    ///
    /// The caller is an engine under [`crate::fault::guard`], so that a bad address is a fault of
    /// the device. What a good one holds is the application's business.
    pub unsafe fn run(&self, runner: &mut Runner) -> Result {
        match self {
            Self::Nothing => {}
            Self::Reset(signal) => signal.reset(),
            &Self::Copy { to, from, extent: [width, height, depth], to_host } => {
                for (y, z) in (0..depth).flat_map(|z| (0..height).map(move |y| (y, z))) {
                    // SAFETY: see above.
                    unsafe { ptr::copy(from.row(y, z) as *const u8, to.row(y, z) as _, width) };
                }
                if to_host {
                    STATS.bytes_to_host.fetch_add(width * height * depth, Relaxed);
                }
            }
            // SAFETY: see above.
            Self::Fill { range, pattern, on_device } => unsafe {
                if *on_device && pattern.iter().all(|&byte| byte == 0) {
                    pages::zero(range);
                } else {
                    pages::fill(range, pattern);
                }
            },
            // SAFETY: see above.
            &Self::WriteTime(address) => unsafe { (address as *mut u64).write_unaligned(now()) },
            Self::WriteKernelTimes(signals) => {
                for (signal, address) in signals {
                    let times = [signal.state().times; 2];
                    // SAFETY: see above.
                    unsafe { (*address as *mut [[u64; 2]; 2]).write_unaligned(times) };
                }
            }
            Self::Launch(launch, count) => launch.run(runner, *count)?,
            Self::LaunchIndirect { launches, how_many, counts } => {
                // SAFETY: see above.
                let wanted =
                    how_many.map_or(1, |at| unsafe { (at as *const u32).read_unaligned() });
                for (index, launch) in launches.iter().take(wanted as usize).enumerate() {
                    // SAFETY: see above.
                    let count =
                        unsafe { (*counts as *const GroupCount).add(index).read_unaligned() };
                    launch.run(runner, count)?;
                }
            }
        }
        Ok(())
    }
}

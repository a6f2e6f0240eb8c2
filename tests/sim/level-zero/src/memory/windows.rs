//! Makes device memory accessible for as long as a command needs it.
//!
//! What a command names is opened before it runs. Whatever else is resident is opened when a kernel
//! first touches it, so the cost of a launch does not grow with the number of allocations.

use std::ops::Range;

use super::pages::{PAGE, protect};
use super::{Memory, Region};
use crate::command::Command;
use crate::engine::EngineId;

/// Pages of one region that are open for the command that an engine runs.
pub struct Window {
    engine: EngineId,
    range: Range<usize>,
}

impl Window {
    fn open(engine: EngineId, region: &Region, part: &Range<usize>) -> Self {
        let (start, end) = (part.start.max(region.range.start), part.end.min(region.range.end));
        let range = start / PAGE * PAGE..end.next_multiple_of(PAGE);
        protect(&range, region.protection);
        Self { engine, range }
    }
}

impl Memory {
    pub fn open_for(&mut self, engine: EngineId, command: &Command) {
        let whole = !command.launches().is_empty();
        for range in &command.ranges {
            let hidden = self.overlapping(range).filter(|region| region.is_hidden());
            let open = |region: &Region| {
                Window::open(engine, region, if whole { &region.range } else { range })
            };
            let windows: Vec<_> = hidden.map(open).collect();
            self.windows.extend(windows);
        }
    }

    /// Opens the region that a command has run into, or says why that is a fault.
    pub fn open_on_touch(
        &mut self,
        engine: EngineId,
        command: &Command,
        address: usize,
    ) -> Result<(), &'static str> {
        let region = self.find(address / PAGE * PAGE).ok_or("is not mapped")?;
        let mut own = self.windows.iter().filter(|window| window.engine == engine);
        if !region.is_hidden() || own.any(|window| window.range.contains(&address)) {
            return Err("its mapping does not allow");
        }
        if !command.reaches(engine.device, region) {
            return Err("is not resident");
        }
        self.windows.push(Window::open(engine, region, &region.range));
        Ok(())
    }

    pub fn close(&mut self, engine: EngineId) {
        let own: Vec<_> = self.windows.extract_if(.., |window| window.engine == engine).collect();
        for Window { range, .. } in own {
            let overlaps =
                |other: &&Range<usize>| other.start < range.end && range.start < other.end;
            let mut kept: Vec<_> =
                self.windows.iter().map(|other| &other.range).filter(overlaps).collect();
            kept.sort_by_key(|other| other.start);
            let mut next = range.start;
            for other in kept.into_iter().chain([&(range.end..range.end)]) {
                if next < other.start {
                    protect(&(next..other.start), libc::PROT_NONE);
                }
                next = next.max(other.end);
            }
        }
    }

    pub(super) fn forget_windows(&mut self, region: &Region) {
        self.windows.retain(|window| !region.overlaps(&window.range));
    }
}

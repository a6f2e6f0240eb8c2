//! Finds device memory for a capture's buffers: at their recorded addresses where those can be had.
//!
//! Buffers that must move do so in groups that keep their distances, so a pointer that lies between
//! two of them stays right whichever it belongs to.

use krec_capture::{Address, Argument, BufferId, Descriptor, Range, Size, Target};
use krec_device::arena::{plans, reserve_first};
use krec_device::{Device, ErrorKind, Result};

/// What memory holds where no captured buffer lies.
pub const POISON: u8 = 0xcd;
/// Mappings closer than this share a reservation, and move together.
const NEAR: Size = Size::gib(4);
/// Reservations are whole multiples of this if they can be, as large hints are the ones that the
/// arena has drivers honour.
const ROUND: Size = Size::gib(1);
/// Groups move by a multiple of this. The low half of a word then never changes, so an integer that
/// passed for a pointer because of the padding after it comes to no harm.
const STEP: Size = Size::gib(4);
/// Stands in for the granule on a driver without virtual memory.
const PAGE: Size = Size(64 << 10);

/// The device memory of one replay. Dropping it frees the memory.
pub struct Placement<'a> {
    device: &'a dyn Device,
    /// Each recorded range that has memory, and where that starts now.
    backed: Vec<(Range, Address)>,
    mapped: Vec<Range>,
    reserved: Vec<Range>,
    allocated: Vec<Address>,
}

/// Poison beside the buffers.
pub struct Gap {
    /// Where it lies now.
    pub range: Range,
    /// The buffers that it touches.
    pub below: Option<BufferId>,
    pub above: Option<BufferId>,
}

impl<'a> Placement<'a> {
    /// Finds memory for every buffer, and fills it with poison. With `relocate`, all of them move.
    pub fn new(
        device: &'a dyn Device,
        descriptor: &Descriptor,
        relocate: bool,
    ) -> crate::Result<Self> {
        Self::find(device, descriptor, relocate).map_err(|error| {
            let size = descriptor.memory_bytes();
            crate::Error::Machine(format!(
                "cannot find device memory for {size} of buffers: {error}"
            ))
        })
    }

    fn find(device: &'a dyn Device, descriptor: &Descriptor, relocate: bool) -> Result<Self> {
        let (backed, mapped, reserved, allocated) = Default::default();
        let mut placement = Self { device, backed, mapped, reserved, allocated };
        let granule = device.granule();
        let widened = descriptor
            .buffers
            .iter()
            .map(|buffer| buffer.range().widen_to(granule.unwrap_or(PAGE)));
        let mappings = merge(widened, Range::overlaps);
        let strays = stray_pointers(&descriptor.arguments);
        let bridged =
            |low: Range, high: Range| strays.iter().any(|&at| low.end() <= at && at < high.start);
        let gap = |low: Range, high: Range| high.start - low.end();
        let groups = merge(mappings.iter().copied(), |low, high| {
            gap(low, high) <= NEAR || bridged(low, high)
        });

        let can_map = |group: Range| {
            let fits = |it: &Range| device.largest_mapping().is_none_or(|most| it.size <= most);
            granule.is_some() && mappings.iter().filter(|it| group.contains(it.start)).all(fits)
        };

        let mut homeless = Vec::new();
        for &group in &groups {
            let home =
                [group.widen_to(ROUND), group].into_iter().filter(|_| !relocate && can_map(group));
            match placement.reserve(home)? {
                Some(_) => placement.map(group, group.start, &mappings)?,
                None => homeless.push(group),
            }
        }
        let mut taken = STEP;
        for group in homeless {
            // Away from every recorded address, so that a pointer which was missed faults.
            let wide = group.widen_to(STEP);
            // At the top of the addresses it ends one byte short.
            let size = wide.size.align_up(STEP);
            let is_clear = |new: &Range| !groups.iter().any(|old| old.overlaps(*new));
            let places =
                plans(device.info().ordinal + 1).map(|plan| Range::new(plan.start + taken, size));
            match placement.reserve(places.filter(is_clear).filter(|_| can_map(group)))? {
                Some(new) => {
                    placement.map(group, new.start + (group.start - wide.start), &mappings)?
                }
                // Here a gap costs memory, so it is kept only where a pointer needs it.
                None => {
                    let inside =
                        mappings.iter().copied().filter(|mapping| group.contains(mapping.start));
                    let pieces =
                        merge(inside, |low, high| gap(low, high) <= ROUND && bridged(low, high));
                    pieces.into_iter().try_for_each(|piece| placement.allocate(piece))?;
                }
            }
            taken += size + STEP;
        }
        placement.backed.sort();
        Ok(placement)
    }

    /// All the poison, in the order of the recorded addresses.
    pub fn gaps(&self, descriptor: &Descriptor) -> Vec<Gap> {
        let (mut buffers, mut gaps) = (descriptor.buffers.iter().peekable(), Vec::new());
        for &(backed, start) in &self.backed {
            let (mut from, mut below) = (backed.start, None);
            loop {
                let above = buffers.next_if(|buffer| backed.contains(buffer.address));
                let size = above.map_or(backed.end(), |buffer| buffer.address) - from;
                let range = Range::new(start + (from - backed.start), size);
                gaps.push(Gap { range, below, above: above.map(|buffer| buffer.id) });
                let Some(above) = above else { break };
                (from, below) = (above.range().end(), Some(above.id));
            }
        }
        gaps
    }

    /// Where the byte of a captured buffer that was at `recorded` is now.
    pub fn now(&self, recorded: Address) -> Address {
        let (range, start) =
            self.backed[self.backed.partition_point(|(range, _)| range.start <= recorded) - 1];
        start + (recorded - range.start)
    }

    fn reserve(&mut self, candidates: impl Iterator<Item = Range>) -> Result<Option<Range>> {
        match reserve_first(self.device, candidates) {
            Err(error)
                if matches!(error.kind, ErrorKind::AddressTaken | ErrorKind::Unavailable) =>
            {
                Ok(None)
            }
            reserved => reserved.map(|range| {
                self.reserved.push(range);
                Some(range)
            }),
        }
    }

    /// Maps those of `mappings` that lie in `group`, which now starts at `start`.
    fn map(&mut self, group: Range, start: Address, mappings: &[Range]) -> Result<()> {
        for &recorded in mappings.iter().filter(|mapping| group.contains(mapping.start)) {
            let now =
                Range::new(start + (recorded.start - group.start), recorded.size.align_up(PAGE));
            self.device.map(now, POISON)?;
            self.mapped.push(now);
            self.backed.push((recorded, now.start));
        }
        Ok(())
    }

    fn allocate(&mut self, recorded: Range) -> Result<()> {
        let start = self.device.allocate(recorded.size)?;
        self.allocated.push(start);
        self.backed.push((recorded, start));
        self.device.fill(Range::new(start, recorded.size), POISON)
    }
}

impl Drop for Placement<'_> {
    /// These fail after a fault, when the memory goes with the process.
    fn drop(&mut self) {
        self.mapped.iter().for_each(|&range| drop(self.device.unmap(range)));
        self.reserved.iter().for_each(|&range| drop(self.device.unreserve(range)));
        self.allocated.iter().for_each(|&address| drop(self.device.free(address)));
    }
}

/// Joins each of `ranges`, which are in order, to the one before it where `together` says so.
fn merge(
    ranges: impl Iterator<Item = Range>,
    together: impl Fn(Range, Range) -> bool,
) -> Vec<Range> {
    let mut merged: Vec<Range> = Vec::new();
    for range in ranges {
        match merged.last_mut() {
            Some(last) if together(*last, range) => *last = last.hull(range),
            _ => merged.push(range),
        }
    }
    merged
}

/// The values of the pointer arguments that lie between buffers.
fn stray_pointers(arguments: &[Argument]) -> Vec<Address> {
    let strays = Argument::pointers(arguments).into_iter();
    let strays = strays
        .filter(|pointer| matches!(pointer.target, Target::Outside { .. } | Target::Freed { .. }));
    strays.map(|pointer| pointer.value).collect()
}

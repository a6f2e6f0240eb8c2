//! The survey: all the memory that a capture could hold, and who owns each piece.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use krec_capture::{Address, Argument, BufferId, BufferKind, Range, Size};

use super::backend::{Context, same};
use super::buffers::{Lifetime, Unseen};
use super::memory::Allocations;
use super::reach::{Region, Surroundings};

/// The globals of an image, where the loader put them.
pub struct Globals<'a> {
    pub image_serial: u64,
    pub placed: &'a [(krec_image::Global, Range)],
    pub unused: &'a HashSet<Address>,
}

/// The buffers of contexts other than the launch's, each with its own.
pub type Owners = HashMap<BufferId, Arc<dyn Context>>;

pub struct Survey {
    pub regions: Vec<Region>,
    pub surroundings: Surroundings,
    pub owners: Owners,
}

impl Survey {
    /// Surveys the memory for a launch in `context`.
    pub fn new(
        context: &dyn Context,
        memory: &Allocations,
        globals: &Globals,
        arguments: &[Argument],
    ) -> krec_device::Result<Self> {
        let (plans, mut buffers) = (memory.plans(), memory.buffers());
        let (mut regions, mut owners) = (Vec::new(), Owners::new());
        // Those of the image's own globals that the application has looked up are buffers too.
        let own_globals: HashSet<_> = globals.placed.iter().map(|(_, range)| range.start).collect();
        for buffer in buffers.iter().filter(|buffer| !own_globals.contains(&buffer.range.start)) {
            regions.push(Region { id: buffer.id, kind: buffer.kind, range: buffer.range });
            if !same(&buffer.context, context) && buffer.lifetime != Lifetime::Orphan {
                owners.insert(buffer.id, buffer.context.clone());
            }
        }
        for &(_, range) in globals.placed {
            let id = buffers.id_of(Unseen::Global(range.start, globals.image_serial));
            regions.push(Region { id, kind: BufferKind::Global, range });
        }
        let freed = buffers.freed();
        drop(buffers);

        // Not every allocation passes a hook, so the driver is asked about the other addresses.
        // That includes what a global pointer holds: HIP allocates its managed variables by itself.
        let mut words = Argument::lay_out(arguments);
        let is_pointer =
            |range: &Range| range.size == Size(8) && !globals.unused.contains(&range.start);
        for range in globals.placed.iter().map(|&(_, range)| range).filter(is_pointer) {
            let mut pointer = [0; 8];
            context.device().read(range.start, &mut pointer)?;
            words.resize(words.len().next_multiple_of(8), 0);
            words.extend(pointer);
        }
        for (_, value) in Address(0).words(&words) {
            let mut known = plans.iter().chain(regions.iter().map(|region| &region.range));
            if !value.is_plausible() || known.any(|range| range.contains(value)) {
                continue;
            }
            let Some((range, number)) = context.device().allocation_at(value) else { continue };
            if !regions.iter().any(|region| region.range.overlaps(range)) {
                let id = memory.buffers().id_of(Unseen::Adopted(range.start, number));
                regions.push(Region { id, kind: BufferKind::Device, range });
            }
        }
        Ok(Self { regions, surroundings: Surroundings { plans, freed }, owners })
    }
}

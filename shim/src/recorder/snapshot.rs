//! Snapshots: copies device memory into the store, a piece at a time, before and after a launch.

use std::collections::HashMap;

use krec_capture::store::{CHUNK_SIZE, Hash, StoreWriter};
use krec_capture::{
    Address, Argument, Buffer, BufferId, BufferKind, Descriptor, Global, Range, Size,
};
use krec_device::Device;
use krec_image::Relocation;
use krec_settings::Memory;

use super::backend::Failure;
use super::buffers::Unseen;
use super::memory::Allocations;
use super::reach::{Reach, Region, Surroundings};

/// How much is copied at once, which bounds the host memory that a snapshot takes.
const PIECE: Size = Size(64 * CHUNK_SIZE as u64);
/// What NVIDIA's driver packs small allocations into; assumed where a device does not say.
const USUAL_GRANULE: Size = Size::mib(2);

/// Takes the snapshots of one capture. The device is idle, and the application is held.
pub struct Snapshot<'a> {
    device: &'a dyn Device,
    store: &'a mut StoreWriter,
    piece: Vec<u8>,
}

/// The globals of an image, where the loader put them.
pub struct Globals<'a> {
    pub image_serial: u64,
    pub placed: &'a [(krec_image::Global, Range)],
}

impl<'a> Snapshot<'a> {
    pub fn new(device: &'a dyn Device, store: &'a mut StoreWriter) -> Self {
        Self { device, store, piece: Vec::new() }
    }

    /// Marks the descriptor's pointers, and fills in the buffers and globals that `scope` asks for.
    pub fn prologue(
        &mut self,
        descriptor: &mut Descriptor,
        memory: &Allocations,
        globals: &Globals,
        scope: Memory,
    ) -> Result<(), Failure> {
        let Survey { regions, surroundings, elsewhere } =
            self.survey(memory, globals, &descriptor.arguments);
        let mut reach = Reach::new(regions.clone(), self.device.granule().unwrap_or(USUAL_GRANULE));
        reach.follow_arguments(&mut descriptor.arguments, &surroundings);
        reach.add_where(|region| {
            region.kind == BufferKind::Global
                || (scope == Memory::All && !elsewhere.contains_key(&region.id))
        });
        let by_address: HashMap<_, _> =
            globals.placed.iter().map(|(global, range)| (range.start, global)).collect();

        while let Some(Region { id, kind, range }) = reach.next() {
            let prologue =
                self.save(range, |address, bytes| reach.follow_memory(address, bytes))?;
            let buffer = Buffer {
                id,
                kind,
                address: range.start,
                size: range.size,
                prologue,
                epilogue: None,
            };
            if kind == BufferKind::Global {
                let global = by_address[&range.start];
                let loader_slots =
                    self.loader_slots(global, range, globals, &regions, &mut descriptor.warnings)?;
                descriptor.globals.push(Global { name: global.name.clone(), buffer, loader_slots });
                continue;
            }
            if let Some(ordinal) = elsewhere.get(&id).filter(|_| kind != BufferKind::Pinned) {
                descriptor.warnings.push(format!(
                    "buffer {id} belongs to device {ordinal}, whose queued work was not waited for"
                ));
            }
            descriptor.buffers.push(buffer);
        }
        descriptor.buffers.sort_by_key(|buffer| buffer.address);
        descriptor.globals.sort_by(|one, other| one.name.cmp(&other.name));
        Ok(())
    }

    /// Fills in what has changed in the descriptor's buffers and globals.
    pub fn epilogue(&mut self, descriptor: &mut Descriptor) -> Result<(), Failure> {
        let globals = descriptor.globals.iter_mut().map(|global| &mut global.buffer);
        for buffer in descriptor.buffers.iter_mut().chain(globals) {
            let after = self.save(buffer.range(), |_, _| ())?;
            buffer.epilogue = (after != buffer.prologue).then_some(after);
        }
        Ok(())
    }

    fn save(
        &mut self,
        range: Range,
        mut look: impl FnMut(Address, &[u8]),
    ) -> Result<Hash, Failure> {
        let mut chunks = Vec::new();
        for piece in range.pieces(PIECE) {
            self.piece.resize(piece.size.as_usize(), 0);
            self.device.read(piece.start, &mut self.piece)?;
            look(piece.start, &self.piece);
            for chunk in self.piece.chunks(CHUNK_SIZE) {
                chunks.push(self.store.put_chunk(chunk)?);
            }
        }
        Ok(self.store.put_tree(chunks)?)
    }

    fn survey(&self, memory: &Allocations, globals: &Globals, arguments: &[Argument]) -> Survey {
        let plans = memory.plans();
        let mut buffers = memory.buffers();
        let (mut regions, mut elsewhere) = (Vec::new(), HashMap::new());
        for buffer in buffers.iter() {
            regions.push(Region { id: buffer.id, kind: buffer.kind, range: buffer.range });
            let ordinal = buffer.context.device().info().ordinal;
            if ordinal != self.device.info().ordinal {
                elsewhere.insert(buffer.id, ordinal);
            }
        }
        for &(_, range) in globals.placed {
            let id = buffers.id_of(Unseen::Global(range.start, globals.image_serial));
            regions.push(Region { id, kind: BufferKind::Global, range });
        }
        let freed = buffers.freed();
        drop(buffers);

        // Not every allocation passes a hook, so the driver is asked about the other addresses.
        for (_, value) in Address(0).words(&Argument::lay_out(arguments)) {
            let is_known = |range: &Range| range.contains(value);
            let mut known = plans.iter().chain(regions.iter().map(|region| &region.range));
            if !value.is_plausible() || known.any(is_known) {
                continue;
            }
            let Some((range, number)) = self.device.allocation_at(value) else { continue };
            if !regions.iter().any(|region| region.range.overlaps(range)) {
                let id = memory.buffers().id_of(Unseen::Adopted(range.start, number));
                regions.push(Region { id, kind: BufferKind::Device, range });
            }
        }
        Survey { regions, surroundings: Surroundings { plans, freed }, elsewhere }
    }

    /// The offsets in `global` that still hold the address which the loader wrote there.
    fn loader_slots(
        &self,
        global: &krec_image::Global,
        range: Range,
        globals: &Globals,
        regions: &[Region],
        warnings: &mut Vec<String>,
    ) -> Result<Vec<Size>, Failure> {
        let (mut slots, mut assumed) = (Vec::new(), false);
        for Relocation { offset, target, addend } in &global.relocations {
            if offset.saturating_add(8) > range.size.0 {
                continue;
            }
            let mut bytes = [0; 8];
            self.device.read(range.start + Size(*offset), &mut bytes)?;
            let value = Address(u64::from_le_bytes(bytes));
            let untouched = match globals.placed.iter().find(|(global, _)| global.name == *target) {
                Some((_, target)) => value.0 == target.start.0.wrapping_add_signed(*addend),
                // No call gives the address of a function. Null or data is the program's doing.
                None => {
                    let is_data = regions.iter().any(|region| region.range.contains(value));
                    assumed |= value.0 != 0 && !is_data;
                    value.0 != 0 && !is_data
                }
            };
            if untouched {
                slots.push(Size(*offset));
            }
        }
        if assumed {
            warnings.push(format!(
                "the global {} holds addresses of code; replay uses the loader's, even if the \
                 program had stored others",
                global.name
            ));
        }
        Ok(slots)
    }
}

/// All the memory that a capture could hold.
struct Survey {
    regions: Vec<Region>,
    surroundings: Surroundings,
    /// The buffers of other devices, with the ordinal of each one's.
    elsewhere: HashMap<BufferId, u32>,
}

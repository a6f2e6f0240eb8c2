//! Snapshots: copies device memory into the store, a piece at a time, before and after a launch.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use krec_capture::element::ElementType;
use krec_capture::store::{CHUNK_SIZE, Hash, StoreWriter};
use krec_capture::{
    Address, Argument, Buffer, BufferId, BufferKind, Descriptor, Global, NonFinite, Range, Size,
    Unwanted,
};
use krec_image::Relocation;
use krec_settings::{Memory, Settings};

use super::backend::{Context, Failure, same};
use super::handles::{Arrays, Search};
use super::memory::{Allocations, Domain};
use super::reach::{Reach, Region};
use super::survey::{Globals, Owners, Sharing, Survey};

/// How much is copied at once, which bounds the host memory that a snapshot takes.
const PIECE: Size = Size(64 * CHUNK_SIZE as u64);
/// What NVIDIA's driver packs small allocations into; assumed where a device does not say.
const USUAL_GRANULE: Size = Size::mib(2);

/// Takes the snapshots of one capture. Its context is idle, and the application is held.
pub struct Snapshot {
    context: Arc<dyn Context>,
    /// A context may be unable to read another's buffer, so each is read through its owner.
    owners: Owners,
    sharing: Sharing,
    arrays: Arrays,
    piece: Vec<u8>,
    /// The chunks of each buffer and global, as it was last saved.
    chunks: HashMap<BufferId, Vec<Hash>>,
    /// How many chunks all the memory has that a launch could have reached.
    pub surveyed: usize,
}

impl Snapshot {
    pub fn new(context: Arc<dyn Context>) -> Self {
        Self {
            context,
            owners: Owners::new(),
            sharing: Sharing::default(),
            arrays: Arrays::default(),
            piece: Vec::new(),
            chunks: HashMap::new(),
            surveyed: 0,
        }
    }

    /// Marks the descriptor's pointers, and fills in the buffers and globals that the settings ask
    /// for.
    pub fn prologue(
        &mut self,
        store: &mut StoreWriter,
        descriptor: &mut Descriptor,
        memory: &Allocations,
        globals: &Globals,
        mut search: Search,
        settings: &Settings,
    ) -> Result<(), Failure> {
        let Survey { regions, surroundings, owners, sharing } =
            Survey::new(&*self.context, memory, globals, &descriptor.arguments)?;
        (self.owners, self.sharing) = (owners, sharing);
        self.surveyed =
            regions.iter().map(|it| it.range.size.as_usize().div_ceil(CHUNK_SIZE)).sum();
        let granule = self.context.device().granule().unwrap_or(USUAL_GRANULE);
        let mut reach = Reach::new(regions.clone(), granule);
        reach.follow_arguments(&mut descriptor.arguments, &surroundings);
        let known = regions.iter().map(|region| region.range).chain(surroundings.plans.clone());
        search.in_arguments(&descriptor.arguments, known, &mut reach);
        let is_here = |id| Domain::of(&**self.owner(id)) == Domain::of(&*self.context);
        reach.add_where(|region| match region.kind {
            BufferKind::Global if !globals.unused.contains(&region.range.start) => true,
            _ => settings.memory == Memory::All && is_here(region.id),
        });
        let mut drained = vec![self.context.clone()];
        let by_address: HashMap<_, _> =
            globals.placed.iter().map(|(global, range)| (range.start, global)).collect();

        while let Some(region @ Region { id, kind, range }) = reach.next() {
            for user in self.sharing.users.get(&id).into_iter().flatten().chain([self.owner(id)]) {
                if !drained.iter().any(|idle| same(idle, &**user)) {
                    user.drain(settings.timeout, true)?;
                    drained.push(user.clone());
                }
            }
            let follow = |address, bytes: &[u8]| {
                reach.follow_memory(address, bytes);
                search.in_memory(region, address, bytes, &mut reach);
            };
            let buffer = region.holding(self.save(store, id, range, follow)?);
            if kind == BufferKind::Global {
                let global = by_address[&range.start];
                let loader_slots =
                    self.loader_slots(global, range, globals, &regions, &mut descriptor.warnings)?;
                descriptor.globals.push(Global { name: global.name.clone(), buffer, loader_slots });
                continue;
            }
            descriptor.buffers.push(buffer);
        }
        let held: HashSet<_> = descriptor.buffers.iter().map(|buffer| buffer.id).collect();
        descriptor.warnings.extend(self.sharing.warnings(|id| held.contains(&id)));
        descriptor.buffers.sort_by_key(|buffer| buffer.address);
        descriptor.globals.sort_by(|one, other| one.name.cmp(&other.name));
        self.arrays = search.finish(store, descriptor, memory)?;
        Ok(())
    }

    /// Fills in what has changed in the descriptor's buffers and globals.
    pub fn epilogue(
        &mut self,
        store: &mut StoreWriter,
        descriptor: &mut Descriptor,
    ) -> Result<(), Failure> {
        let globals = descriptor.globals.iter_mut().map(|global| &mut global.buffer);
        for buffer in descriptor.buffers.iter_mut().chain(globals) {
            let after = self.save(store, buffer.id, buffer.range(), |_, _| ())?;
            buffer.epilogue = (after != buffer.prologue).then_some(after);
        }
        self.arrays.epilogue(store, descriptor)
    }

    /// The elements of `buffers` that have become `value` since the prologue. Nothing is stored.
    pub fn find(
        &mut self,
        store: &StoreWriter,
        buffers: &[Buffer],
        (value, dtype): (Unwanted, ElementType),
    ) -> Result<Option<NonFinite>, Failure> {
        let (mut found, mut before) = (None, Vec::new());
        for buffer in buffers {
            let mut hashes = self.chunks.remove(&buffer.id).into_iter().flatten().enumerate();
            for piece in buffer.range().pieces(PIECE) {
                self.fetch(buffer.id, piece)?;
                let chunks = self.piece.chunks(CHUNK_SIZE).zip(&mut hashes);
                for (after, (index, hash)) in chunks.filter(|(it, (_, then))| Hash::of(it) != *then)
                {
                    before.resize(after.len(), 0);
                    store.read_chunk(hash, &mut before)?;
                    for at in value.made(dtype, &before, after) {
                        let (buffer, offset) = (buffer.id, Size((index * CHUNK_SIZE + at) as u64));
                        let first = NonFinite { value, dtype, count: 0, buffer, offset };
                        found.get_or_insert(first).count += 1;
                    }
                }
            }
        }
        Ok(found)
    }

    fn owner(&self, id: BufferId) -> &Arc<dyn Context> {
        self.owners.get(&id).unwrap_or(&self.context)
    }

    /// Copies `piece` of the buffer `id` to the host.
    fn fetch(&mut self, id: BufferId, piece: Range) -> Result<(), Failure> {
        let owner = self.owner(id).clone();
        self.piece.resize(piece.size.as_usize(), 0);
        let seams = self.sharing.seams.range(piece.start + Size(1)..piece.end());
        let mut from = piece.start;
        for &to in seams.chain([&piece.end()]) {
            let part = (from - piece.start).as_usize()..(to - piece.start).as_usize();
            owner.device().read(from, &mut self.piece[part])?;
            from = to;
        }
        Ok(())
    }

    fn save(
        &mut self,
        store: &mut StoreWriter,
        id: BufferId,
        range: Range,
        mut look: impl FnMut(Address, &[u8]),
    ) -> Result<Hash, Failure> {
        let mut chunks = Vec::new();
        for piece in range.pieces(PIECE) {
            self.fetch(id, piece)?;
            // The unused part of a pool repeats itself, and has no pointer that was not seen.
            let mut is_new = false;
            for chunk in self.piece.chunks(CHUNK_SIZE) {
                let hash = store.put_chunk(chunk)?;
                is_new |= hash != Hash::ZEROS && chunks.last() != Some(&hash);
                chunks.push(hash);
            }
            if is_new {
                look(piece.start, &self.piece);
            }
        }
        self.chunks.insert(id, chunks.clone());
        Ok(store.put_tree(chunks)?)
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
            self.context.device().read(range.start + Size(*offset), &mut bytes)?;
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

/// Marks the pointers of a launch whose memory is not saved, and lists what they point to. The
/// status `no-memory` says that the contents of those are not known.
pub fn outline(descriptor: &mut Descriptor, survey: Survey, globals: &Globals) {
    let mut reach = Reach::new(survey.regions, USUAL_GRANULE);
    reach.follow_arguments(&mut descriptor.arguments, &survey.surroundings);
    let pointers = Argument::pointers(&descriptor.arguments);
    let named: HashSet<_> =
        pointers.iter().filter_map(|it| Some(it.target.captured()?.0)).collect();
    let regions = std::iter::from_fn(|| reach.next()).filter(|it| named.contains(&it.id));
    for region in regions {
        let buffer = region.holding(Hash::ZEROS);
        match globals.placed.iter().find(|(_, range)| range.start == buffer.address) {
            Some((global, _)) => descriptor.globals.push(Global {
                name: global.name.clone(),
                buffer,
                loader_slots: Vec::new(),
            }),
            None => descriptor.buffers.push(buffer),
        }
    }
    descriptor.buffers.sort_by_key(|buffer| buffer.address);
}

impl Region {
    fn holding(self, prologue: Hash) -> Buffer {
        let Self { id, kind, range } = self;
        Buffer { id, kind, address: range.start, size: range.size, prologue, epilogue: None }
    }
}

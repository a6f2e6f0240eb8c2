//! What a reduction knows of a capture's data without running it: where it lies, and what must stay.

use std::collections::HashSet;

use krec_capture::store::{BlobReader, CHUNK_SIZE, Hash, StoreReader};
use krec_capture::{Address, Argument, Buffer, BufferId, BufferKind, Descriptor, Range, Size};

use super::trial::{Extent, Prologue, Trial, WORD};
use crate::Result;
use crate::progress::Progress;

/// No driver maps memory in larger units than this unless it is asked to.
const GRANULE: Size = Size::mib(2);

pub struct Data<'a> {
    pub descriptor: &'a Descriptor,
    pub store: &'a StoreReader,
    open: Option<(BufferId, BlobReader<'a>)>,
}

impl<'a> Data<'a> {
    pub fn new(descriptor: &'a Descriptor, store: &'a StoreReader) -> Self {
        Self { descriptor, store, open: None }
    }

    fn prologue(&mut self, id: BufferId) -> Result<&mut BlobReader<'a>> {
        let reader = match self.open.take() {
            Some((open, reader)) if open == id => reader,
            _ => self.store.open_blob(self.descriptor.buffer(id).expect("it is held").before())?,
        };
        Ok(&mut self.open.insert((id, reader)).1)
    }

    /// `extent` without the zeros at its ends, and its size without the chunks of zeros within it.
    pub fn trim(&mut self, Extent { buffer, bytes }: Extent) -> Result<Option<(Extent, u64)>> {
        let prologue = self.prologue(buffer)?;
        let (start, end) = (bytes.start as usize, bytes.end as usize);
        let chunks = start / CHUNK_SIZE..end.div_ceil(CHUNK_SIZE);
        let stored: Vec<_> =
            chunks.filter(|&index| prologue.hashes()[index] != Hash::ZEROS).collect();
        let mut edge = |from_end: bool| -> Result<Option<usize>> {
            for step in 0..stored.len() {
                let index = stored[if from_end { stored.len() - 1 - step } else { step }];
                let (base, chunk) = (index * CHUNK_SIZE, prologue.chunk(index)?);
                let mut data = (start.max(base)..end.min(base + chunk.len()))
                    .filter(|at| chunk[at - base] != 0);
                if let Some(at) = if from_end { data.next_back() } else { data.next() } {
                    return Ok(Some(at - at % WORD));
                }
            }
            Ok(None)
        };
        let (Some(first), Some(last)) = (edge(false)?, edge(true)?) else { return Ok(None) };
        let (start, end) = (first.max(start), end.min(last + WORD));
        let shared = |index: &usize| {
            end.min((index + 1) * CHUNK_SIZE).saturating_sub(start.max(index * CHUNK_SIZE))
        };
        let weight = stored.iter().map(shared).sum::<usize>() as u64;
        Ok(Some((Extent { buffer, bytes: start as u64..end as u64 }, weight)))
    }

    /// The first eight bytes of `extent`, placed as they would repeat through its buffer.
    pub fn first_bytes(&mut self, extent: &Extent) -> Result<[u8; 8]> {
        let (start, mut bytes) = (extent.bytes.start, [0; 8]);
        let length = (extent.bytes.end - start).min(8) as usize;
        self.prologue(extent.buffer)?.read_at(Size(start), &mut bytes[..length])?;
        bytes.rotate_right(start as usize % 8);
        Ok(bytes)
    }

    /// What replay itself reads, and what a right answer may say that the kernel leaves alone.
    pub fn always_kept(&self) -> Vec<Extent> {
        let Descriptor { globals, handles, expected, .. } = self.descriptor;
        let extent = |buffer, start: Size, size| Extent { buffer, bytes: start.0..start.0 + size };
        let slots = globals.iter().flat_map(|global| {
            global.loader_slots.iter().map(move |&slot| extent(global.buffer.id, slot, 8))
        });
        let places = handles.iter().flat_map(|handle| {
            let size = handle.bytes.len() as u64;
            handle.places.iter().filter_map(move |it| Some(extent(it.buffer?, it.offset, size)))
        });
        let answered = expected.iter().map(|it| Extent { buffer: it.buffer, bytes: it.bytes() });
        slots.chain(places).chain(answered).collect()
    }

    /// Hands `visit` each word that leads to captured memory, or just past its end, in what `trial`
    /// leaves of the prologue: where it lies, and the buffer that it leads to.
    pub fn pointers(
        &self,
        trial: Option<&Trial>,
        mut visit: impl FnMut(Extent, BufferId),
    ) -> Result<()> {
        let addressed = self.descriptor.memory().filter(|it| it.kind != BufferKind::Array);
        let mut targets: Vec<_> = addressed.collect();
        targets.sort_by_key(|buffer| buffer.address);
        let target_of = |value: Address| {
            let below = targets[..targets.partition_point(|it| it.address <= value)].last()?;
            (value <= below.range().end()).then_some(below.id)
        };
        let progress = Progress::bytes("finding pointers", targets.iter().map(|it| it.size).sum());
        let mut chunk = Vec::new();
        for buffer in &targets {
            let mut prologue = Prologue::open(self.store, buffer, trial)?;
            let pieces = buffer.range().pieces(Size(CHUNK_SIZE as u64)).enumerate();
            for ((index, piece), is_zeros) in pieces.zip(prologue.are_zeros()) {
                progress.advance(piece.size.0);
                if is_zeros {
                    continue;
                }
                chunk.resize(piece.size.as_usize(), 0);
                prologue.read(index, &mut chunk)?;
                for (at, value) in piece.start.words(&chunk).filter(|(_, it)| it.is_plausible()) {
                    let start = (index * CHUNK_SIZE + at) as u64;
                    let place = Extent { buffer: buffer.id, bytes: start..start + 8 };
                    target_of(value).into_iter().for_each(|target| visit(place.clone(), target));
                }
            }
        }
        Ok(())
    }

    /// The buffers that `trial` might do without: the launch did not write them, none of their data
    /// is kept, and either nothing leads to them or a touch of one that is gone would fault.
    pub fn droppable(&self, trial: &Trial) -> Result<Vec<BufferId>> {
        let Descriptor { buffers, arguments, attributes, handles, .. } = self.descriptor;
        let of_arguments = Argument::pointers(arguments).into_iter();
        let mut named: HashSet<_> =
            of_arguments.filter_map(|it| Some(it.target.captured()?.0)).collect();
        self.pointers(Some(trial), |_, target| _ = named.insert(target))?;
        let recipes = attributes.iter().chain(handles.iter().map(|handle| &handle.recipe));
        let given_to_driver: Vec<_> = recipes.filter_map(|recipe| recipe.address).collect();
        let with_data: HashSet<_> = trial.kept.iter().map(|extent| extent.buffer).collect();
        let is_idle = |buffer: &&Buffer| {
            buffer.epilogue.is_none()
                && !with_data.contains(&buffer.id)
                && !given_to_driver.iter().any(|&address| buffer.range().contains(address))
        };
        let needed = buffers.iter().filter(|buffer| !is_idle(buffer));
        let mapped: Vec<Range> = needed.map(|buffer| buffer.range().widen_to(GRANULE)).collect();
        let can_go = |buffer: &&Buffer| {
            !named.contains(&buffer.id) || !mapped.iter().any(|it| it.overlaps(buffer.range()))
        };
        let mut candidates: Vec<_> = buffers.iter().filter(is_idle).filter(can_go).collect();
        candidates
            .sort_by_key(|buffer| (named.contains(&buffer.id), std::cmp::Reverse(buffer.size)));
        Ok(candidates.iter().map(|buffer| buffer.id).collect())
    }
}

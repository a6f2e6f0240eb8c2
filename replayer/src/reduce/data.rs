//! What a reduction knows of a capture's data without running it: where it lies, and what must stay.

use std::collections::HashSet;

use krec_capture::store::{BlobReader, CHUNK_SIZE, Hash, StoreReader};
use krec_capture::{Address, Argument, Buffer, BufferId, BufferKind, Descriptor, Range, Size};

use super::prologue::{Prologue, chunk_bytes};
use super::trial::{Extent, Pointers, Trial, WORD};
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

    /// The data in `extents`.
    pub fn weigh(&mut self, extents: &[Extent]) -> Result<Size> {
        let weight = |extent: &Extent| Ok(Size(self.trim(extent.clone())?.map_or(0, |it| it.1)));
        extents.iter().map(weight).sum()
    }

    /// Eight bytes from `1 / fraction` of the way through the data of `tensor`: where they lie, and
    /// they themselves, placed as they would repeat through its buffer.
    pub fn sample(&mut self, tensor: &Extent, fraction: u64) -> Result<(Extent, [u8; 8])> {
        let data = self.trim(tensor.clone())?.map_or(tensor.bytes.clone(), |(it, _)| it.bytes);
        let start =
            ((data.start + (data.end - data.start) / fraction) & !7).max(tensor.bytes.start);
        let (end, mut bytes) = (tensor.bytes.end.min(start + 8), [0; 8]);
        self.prologue(tensor.buffer)?.read_at(Size(start), &mut bytes[..(end - start) as usize])?;
        bytes.rotate_right(start as usize % 8);
        Ok((Extent { buffer: tensor.buffer, bytes: start..end }, bytes))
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

    fn addressed(&self) -> impl Iterator<Item = &'a Buffer> + use<'a> {
        self.descriptor.memory().filter(|buffer| buffer.kind != BufferKind::Array)
    }

    /// Hands `visit` each word that could be an address in what `trial` leaves of the prologue, with
    /// its buffer and the index of its chunk.
    fn addresses(
        &self,
        trial: Option<&Trial>,
        mut visit: impl FnMut(BufferId, usize, Address),
    ) -> Result<()> {
        let progress =
            Progress::bytes("finding pointers", self.addressed().map(|it| it.size).sum());
        let mut chunk = Vec::new();
        for buffer in self.addressed() {
            let mut prologue = Prologue::open(self.store, buffer, trial)?;
            let pieces = buffer.range().pieces(Size(CHUNK_SIZE as u64)).enumerate();
            for (index, piece) in pieces {
                progress.advance(piece.size.0);
                if !prologue.is_zeros(index) {
                    chunk.resize(piece.size.as_usize(), 0);
                    prologue.read(index, &mut chunk)?;
                    let values = piece.start.words(&chunk).map(|(_, value)| value);
                    values
                        .filter(|it| it.is_plausible())
                        .for_each(|it| visit(buffer.id, index, it));
                }
            }
        }
        Ok(())
    }

    /// The words of the prologue that may be pointers.
    pub fn find_pointers(&self) -> Result<Pointers> {
        let ends = self.addressed().flat_map(|buffer| [buffer.address, buffer.range().end()]);
        let mut pointers =
            Pointers { terabytes: ends.map(Pointers::terabyte).collect(), ..Pointers::default() };
        self.addresses(None, |buffer, index, value| {
            if pointers.covers(value) {
                let bytes = chunk_bytes(index);
                pointers.count += 1;
                match pointers.chunks.last_mut() {
                    Some(last) if last.buffer == buffer && bytes.start <= last.bytes.end => {
                        last.bytes.end = bytes.end
                    }
                    _ => pointers.chunks.push(Extent { buffer, bytes }),
                }
            }
        })?;
        Ok(pointers)
    }

    /// The buffers that `trial` might do without: the launch did not write them, none of their data
    /// is kept, and either nothing leads to them or a touch of one that is gone would fault.
    pub fn droppable(&self, trial: &Trial) -> Result<Vec<BufferId>> {
        let Descriptor { buffers, arguments, attributes, handles, .. } = self.descriptor;
        let of_arguments = Argument::pointers(arguments).into_iter();
        let mut named: HashSet<_> =
            of_arguments.filter_map(|it| Some(it.target.captured()?.0)).collect();
        self.addresses(Some(trial), |_, _, value| {
            let below = buffers[..buffers.partition_point(|it| it.address <= value)].last();
            named.extend(below.filter(|it| value <= it.range().end()).map(|it| it.id));
        })?;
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

//! The memory that a session restores and compares at every launch, and the search for more.

use std::collections::{BTreeSet, HashMap};

use krec_capture::store::{CHUNK_SIZE, Hash};
use krec_capture::{BufferId, BufferKind, Descriptor, Range, Size};

use crate::Result;
use crate::answers::Answer;
use crate::memory::{Memory, Region, Runs};
use crate::placement::{POISON, Placement};
use crate::verify::Plan;
use crate::verify::plan::Method;

/// The unit in which poison is looked after.
const PIECE: Size = Size(CHUNK_SIZE as u64);

/// Chunks of buffers, and pieces of the poison round them. Globals and arrays are always in it.
#[derive(Clone, Default)]
pub struct Scope {
    chunks: HashMap<BufferId, BTreeSet<usize>>,
    /// At the addresses that they have now.
    poison: BTreeSet<Range>,
}

fn is_always_in(region: &Region) -> bool {
    region.global.is_some() || region.buffer.kind == BufferKind::Array
}

impl Scope {
    /// What the recorded launch changed, and what any launch may.
    pub fn new(memory: &Memory, plan: &Plan, answers: &[Answer]) -> Result<Self> {
        let mut scope = Self::default();
        for buffer in memory.regions.iter().filter(|it| !is_always_in(it)).map(|it| it.buffer) {
            let chunks = scope.chunks.entry(buffer.id).or_default();
            if buffer.epilogue.is_some() {
                let both = memory
                    .store
                    .chunks(buffer.before())?
                    .into_iter()
                    .zip(memory.store.chunks(buffer.after())?);
                chunks
                    .extend(both.enumerate().filter(|(_, (then, now))| then != now).map(|it| it.0));
            }
            let ignored =
                plan.spans(buffer.id).iter().filter(|it| matches!(it.method, Method::Ignore));
            let answered =
                answers.iter().map(|it| &it.expected).filter(|it| it.buffer == buffer.id);
            for bytes in ignored.map(|it| it.bytes.clone()).chain(answered.map(|it| it.bytes())) {
                chunks.extend(
                    bytes.start as usize / CHUNK_SIZE..(bytes.end as usize).div_ceil(CHUNK_SIZE),
                );
            }
        }
        Ok(scope)
    }

    pub fn size(&self) -> Size {
        Size(
            ((self.chunks.values().map(BTreeSet::len).sum::<usize>() + self.poison.len())
                * CHUNK_SIZE) as u64,
        )
    }

    pub fn runs(&self, region: &Region) -> Runs {
        match self.chunks.get(&region.buffer.id) {
            Some(chunks) => runs_of(chunks.iter().copied()),
            None => region.whole(),
        }
    }

    /// Puts the prologue and the poison back.
    pub fn restore(&self, memory: &Memory) -> Result<()> {
        self.poison.iter().try_for_each(|&piece| memory.device.fill(piece, POISON))?;
        memory.restore_part(&|region| self.runs(region), None).map(drop)
    }

    /// Whether its poison has been written over.
    pub fn has_stray_write(&self, memory: &Memory) -> Result<bool> {
        let mut strays = self.poison.iter().map(|&piece| is_overwritten(memory, piece));
        strays.find(|stray| !matches!(stray, Ok(false))).unwrap_or(Ok(false))
    }

    /// Reads all other memory, takes in what is not as it was loaded, and says whether there was any.
    pub fn grow(
        &mut self,
        memory: &Memory,
        descriptor: &Descriptor,
        placement: &Placement,
    ) -> Result<bool> {
        let before = self.size();
        for region in &memory.regions {
            let (buffer, Some(chunks)) = (region.buffer, self.chunks.get_mut(&region.buffer.id))
            else {
                continue;
            };
            let mut prologue = memory.store.open_blob(buffer.before())?;
            let others =
                runs_of((0..prologue.hashes().len()).filter(|index| !chunks.contains(index)));
            memory.read_part(region, &others, |offset, now| {
                let index = offset.as_usize() / CHUNK_SIZE;
                if Hash::of(now) != prologue.hashes()[index] {
                    let mut loaded = prologue.chunk(index)?.to_vec();
                    memory.relocation.apply_to_memory(buffer.address + offset, &mut loaded);
                    chunks.extend((loaded != now).then_some(index));
                }
                Ok(())
            })?;
        }
        for gap in placement.gaps(descriptor) {
            for large in gap.range.pieces(Size::mib(4)) {
                if is_overwritten(memory, large)? {
                    for piece in large.pieces(PIECE) {
                        self.poison.extend(is_overwritten(memory, piece)?.then_some(piece));
                    }
                }
            }
        }
        Ok(self.size() > before)
    }
}

fn runs_of(chunks: impl Iterator<Item = usize>) -> Runs {
    let mut runs = Runs::new();
    for index in chunks {
        match runs.last_mut() {
            Some(last) if last.end == index => last.end += 1,
            _ => runs.push(index..index + 1),
        }
    }
    runs
}

fn is_overwritten(memory: &Memory, piece: Range) -> Result<bool> {
    let mut bytes = vec![0; piece.size.as_usize()];
    memory.device.read(piece.start, &mut bytes)?;
    Ok(bytes.iter().fold(0, |differs, byte| differs | (byte ^ POISON)) != 0)
}

//! A capture's buffers and globals on the device: restoring the prologue, and reading them back.

use std::collections::HashMap;

use krec_capture::store::{CHUNK_SIZE, StoreReader};
use krec_capture::{Address, Buffer, BufferId, Descriptor, Global, Range, Size, printable};
use krec_device::{Device, ErrorKind, Kernel};

use crate::handles::Handles;
use crate::placement::Placement;
use crate::progress::Progress;
use crate::reduce::{Prologue, Trial};
use crate::relocation::{Move, Relocation};
use crate::{Error, Result};

/// How many chunks are copied at once, which bounds the host memory that a replay takes.
const CHUNKS_AT_ONCE: usize = 64;

/// Some chunks of a region, by their indices, in order.
pub type Runs = Vec<std::ops::Range<usize>>;

pub struct Memory<'a> {
    pub device: &'a dyn Device,
    pub store: &'a StoreReader,
    pub regions: Vec<Region<'a>>,
    pub relocation: Relocation,
    pub handles: Handles<'a>,
    pub warnings: Vec<String>,
    /// Each piece of the image's own globals, with its initial bytes unless they are zeros.
    own: Vec<(Range, Option<Vec<u8>>)>,
    /// The globals that keep the new image's value: where each lies, and its stand-in.
    kept: Vec<(Range, Address)>,
    _stand_ins: StandIns<'a>,
}

/// Where the globals differ from the recorded ones, as they may in another image.
#[derive(Default)]
pub struct Homes {
    /// The recorded globals that the image's do not receive. Each gets memory apart, where it is
    /// restored and compared. Pointers to it lead there too, unless an address is given for them.
    pub apart: HashMap<BufferId, Option<Address>>,
    /// The image's globals that start each launch as the loader left them.
    pub own: Vec<Range>,
    pub warnings: Vec<String>,
}

struct StandIns<'a> {
    device: &'a dyn Device,
    starts: Vec<Address>,
}

impl Drop for StandIns<'_> {
    fn drop(&mut self) {
        self.starts.iter().for_each(|&start| _ = self.device.free(start));
    }
}

/// A buffer or a global, and where it is now.
pub struct Region<'a> {
    pub buffer: &'a Buffer,
    pub global: Option<&'a str>,
    start: Address,
    /// What the loader has written this time, where it had written in the recording.
    slots: Vec<Slot>,
}

struct Slot {
    offset: Size,
    recorded: Address,
    loaded: Address,
}

impl<'a> Memory<'a> {
    pub fn new(
        device: &'a dyn Device,
        store: &'a StoreReader,
        descriptor: &'a Descriptor,
        placement: &Placement,
        kernel: &'a dyn Kernel,
        Homes { apart, own, mut warnings }: Homes,
    ) -> Result<Self> {
        let placed = |buffer: &'a Buffer| Region {
            buffer,
            global: None,
            start: placement.now(buffer.address),
            slots: Vec::new(),
        };
        let mut regions: Vec<_> = descriptor.buffers.iter().map(placed).collect();
        let mut stand_ins = StandIns { device, starts: Vec::new() };
        for global @ Global { name, buffer, .. } in &descriptor.globals {
            regions.push(if apart.contains_key(&buffer.id) {
                let start = device.allocate(buffer.size)?;
                stand_ins.starts.push(start);
                Region { buffer, global: Some(name), start, slots: Vec::new() }
            } else {
                Region::of_global(device, store, kernel, global)?
            });
        }
        let moved = |region: &Region| Move {
            id: region.buffer.id,
            from: region.buffer.range(),
            to: apart.get(&region.buffer.id).copied().flatten().unwrap_or(region.start),
        };
        let slots = regions.iter().flat_map(|region| &region.slots);
        let loaded: HashMap<_, _> = slots.map(|slot| (slot.recorded, slot.loaded)).collect();
        let relocation = Relocation::new(regions.iter().map(moved).collect(), loaded);
        let handles = Handles::new(device, kernel, descriptor, &relocation)?;
        regions.extend(descriptor.arrays.iter().map(|array| Region {
            buffer: &array.buffer,
            global: None,
            start: handles.twin(array.buffer.id),
            slots: Vec::new(),
        }));
        warnings.extend(handles.warning());
        let initial = |piece: Range| {
            let mut bytes = vec![0; piece.size.as_usize()];
            device.read(piece.start, &mut bytes)?;
            Ok((piece, bytes.iter().any(|&byte| byte != 0).then_some(bytes)))
        };
        let own = own.iter().flat_map(|range| range.pieces(Size::mib(4))).map(initial);
        let own = own.collect::<Result<_>>()?;
        let kept = regions.iter().filter_map(|Region { buffer, start, .. }| {
            Some((Range::new((*apart.get(&buffer.id)?)?, buffer.size), *start))
        });
        Ok(Self {
            kept: kept.collect(),
            device,
            store,
            regions,
            relocation,
            handles,
            warnings,
            own,
            _stand_ins: stand_ins,
        })
    }

    /// Makes memory comparable with the epilogue. A write to a kept global shows in its stand-in.
    pub fn after_launch(&self) -> Result<()> {
        for (piece, initial) in &self.own {
            let mut kept = self.kept.iter();
            let Some(&(real, stand_in)) = kept.find(|(it, _)| it.contains(piece.start)) else {
                continue;
            };
            let mut now = vec![0; piece.size.as_usize()];
            self.device.read(piece.start, &mut now)?;
            if initial.as_ref().map_or_else(|| now.iter().any(|&byte| byte != 0), |it| *it != now) {
                self.device.write(stand_in + (piece.start - real.start), &now)?;
            }
        }
        self.handles.after_launch()
    }

    /// The region of a buffer that the capture holds.
    pub fn region(&self, id: BufferId) -> &Region<'a> {
        self.regions.iter().find(|it| it.buffer.id == id).expect("the descriptor was validated")
    }

    /// Writes the prologue, or what `trial` leaves of it, and returns how many pointers in it were
    /// relocated.
    pub fn restore(&self, trial: Option<&Trial>) -> Result<u64> {
        self.restore_part(&|region| region.whole(), trial)
    }

    /// The same, for the chunks that `runs` gives of each region.
    pub fn restore_part(
        &self,
        runs: &dyn Fn(&Region) -> Runs,
        trial: Option<&Trial>,
    ) -> Result<u64> {
        let (mut relocated, mut bytes) = (0, Vec::new());
        let all: Vec<_> = self.regions.iter().map(|region| (region, runs(region))).collect();
        let progress =
            Progress::bytes("restoring", all.iter().map(|(it, runs)| it.size_of(runs)).sum());
        for (region, runs) in all.iter().filter(|(_, runs)| !runs.is_empty()) {
            let Region { buffer, global, start, slots } = region;
            let write = |offset: Size, bytes: &[u8]| match global {
                Some(_) => self.update(*start + offset, bytes),
                None => self.device.write(*start + offset, bytes),
            };
            let mut prologue = Prologue::open(self.store, buffer, trial)?;
            for run in runs {
                let mut first = run.start;
                while first < run.end {
                    let is_zeros = |index| global.is_none() && prologue.is_zeros(index);
                    let zeros = is_zeros(first);
                    let alike = (first..run.end).take_while(|&index| is_zeros(index) == zeros);
                    let end =
                        first + alike.take(if zeros { usize::MAX } else { CHUNKS_AT_ONCE }).count();
                    let (offset, size) = region.bytes_of(&(first..end));
                    if zeros {
                        self.device.fill(Range::new(*start + offset, size), 0)?;
                    } else {
                        bytes.resize(size.as_usize(), 0);
                        for (index, chunk) in (first..).zip(bytes.chunks_mut(CHUNK_SIZE)) {
                            prologue.read(index, chunk)?;
                        }
                        relocated +=
                            self.relocation.apply_to_memory(buffer.address + offset, &mut bytes);
                        write(offset, &bytes)?;
                    }
                    first = end;
                    progress.advance(size.0);
                }
            }
            for slot in slots {
                write(slot.offset, &slot.loaded.0.to_le_bytes())?;
            }
        }
        for (piece, initial) in &self.own {
            bytes.clear();
            bytes.resize(piece.size.as_usize(), 0);
            self.update(piece.start, initial.as_ref().unwrap_or(&bytes))?;
        }
        Ok(relocated + self.handles.before_launch()?)
    }

    /// Writes `bytes` unless they are there: the loader may have put a constant in read-only memory.
    fn update(&self, address: Address, bytes: &[u8]) -> krec_device::Result<()> {
        let mut now = vec![0; bytes.len()];
        self.device.read(address, &mut now)?;
        if now == bytes { Ok(()) } else { self.device.write(address, bytes) }
    }

    /// Fills `bytes` with what the region now holds from `offset` on.
    pub fn read_at(&self, region: &Region, offset: Size, bytes: &mut [u8]) -> Result<()> {
        Ok(self.device.read(region.start + offset, bytes)?)
    }

    /// Hands `visit` each chunk that the region now holds, with its offset.
    pub fn read(
        &self,
        region: &Region,
        visit: impl FnMut(Size, &mut [u8]) -> Result<()>,
    ) -> Result<()> {
        self.read_part(region, &region.whole(), visit)
    }

    /// The same, for some of its chunks.
    pub fn read_part(
        &self,
        region: &Region,
        runs: &[std::ops::Range<usize>],
        mut visit: impl FnMut(Size, &mut [u8]) -> Result<()>,
    ) -> Result<()> {
        let (mut bytes, progress) =
            (Vec::new(), Progress::bytes("reading back", region.size_of(runs)));
        for run in runs {
            for first in run.clone().step_by(CHUNKS_AT_ONCE) {
                let (offset, size) = region.bytes_of(&(first..run.end.min(first + CHUNKS_AT_ONCE)));
                bytes.resize(size.as_usize(), 0);
                self.read_at(region, offset, &mut bytes)?;
                progress.advance(size.0);
                for (index, chunk) in (first..).zip(bytes.chunks_mut(CHUNK_SIZE)) {
                    visit(Size((index * CHUNK_SIZE) as u64), chunk)?;
                }
            }
        }
        Ok(())
    }
}

impl<'a> Region<'a> {
    /// All its chunks.
    pub fn whole(&self) -> Runs {
        std::iter::once(0..self.buffer.size.as_usize().div_ceil(CHUNK_SIZE)).collect()
    }

    /// The offset and the size of a run of its chunks.
    fn bytes_of(&self, run: &std::ops::Range<usize>) -> (Size, Size) {
        let [start, end] = [run.start, run.end].map(|index| Size((index * CHUNK_SIZE) as u64));
        (start, end.min(self.buffer.size) - start)
    }

    fn size_of(&self, runs: &[std::ops::Range<usize>]) -> Size {
        runs.iter().map(|run| self.bytes_of(run).1).sum()
    }

    fn of_global(
        device: &dyn Device,
        store: &StoreReader,
        kernel: &dyn Kernel,
        global: &'a Global,
    ) -> Result<Self> {
        let Global { name, buffer, loader_slots } = global;
        let shown = printable(name, 100);
        let now = kernel.global(name).map_err(|error| match error.kind {
            ErrorKind::NotFound => {
                Error::Machine(format!("the image, as loaded here, has no global {shown}"))
            }
            _ => error.into(),
        })?;
        if now.size != buffer.size {
            let (now, then) = (now.size.0, buffer.size.0);
            return Err(Error::Machine(format!(
                "the global {shown} has {now} bytes here, and {then} in the capture"
            )));
        }
        let mut slots = Vec::new();
        if !loader_slots.is_empty() {
            let (recorded, mut loaded) =
                (store.read_blob(buffer.before())?, vec![0; now.size.as_usize()]);
            device.read(now.start, &mut loaded)?;
            slots.extend(loader_slots.iter().filter_map(|&offset| {
                let [recorded, loaded] =
                    [&recorded, &loaded].map(|bytes| Address::read(bytes, offset.as_usize()));
                Some(Slot { offset, recorded: recorded?, loaded: loaded? })
            }));
        }
        Ok(Self { buffer, global: Some(name), start: now.start, slots })
    }
}

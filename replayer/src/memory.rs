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

pub struct Memory<'a> {
    pub device: &'a dyn Device,
    pub store: &'a StoreReader,
    pub regions: Vec<Region<'a>>,
    pub relocation: Relocation,
    pub handles: Handles<'a>,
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
    ) -> Result<Self> {
        let placed = |buffer: &'a Buffer| Region {
            buffer,
            global: None,
            start: placement.now(buffer.address),
            slots: Vec::new(),
        };
        let mut regions: Vec<_> = descriptor.buffers.iter().map(placed).collect();
        for global in &descriptor.globals {
            regions.push(Region::of_global(device, store, kernel, global)?);
        }
        let moved = |region: &Region| Move {
            id: region.buffer.id,
            from: region.buffer.range(),
            to: region.start,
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
        Ok(Self { device, store, regions, relocation, handles })
    }

    /// The region of a buffer that the capture holds.
    pub fn region(&self, id: BufferId) -> &Region<'a> {
        self.regions.iter().find(|it| it.buffer.id == id).expect("the descriptor was validated")
    }

    /// Writes the prologue, or what `trial` leaves of it, and returns how many pointers in it were
    /// relocated.
    pub fn restore(&self, trial: Option<&Trial>) -> Result<u64> {
        let (mut relocated, mut bytes) = (0, Vec::new());
        let progress =
            Progress::bytes("restoring", self.regions.iter().map(|it| it.buffer.size).sum());
        for Region { buffer, global, start, slots } in &self.regions {
            let write = |offset: Size, bytes: &[u8]| match global {
                Some(_) => self.update(*start + offset, bytes),
                None => self.device.write(*start + offset, bytes),
            };
            let mut prologue = Prologue::open(self.store, buffer, trial)?;
            let are_zeros = prologue.are_zeros();
            let mut done = Size::ZERO;
            for run in are_zeros.chunk_by(|one, next| one == next) {
                let zeros = run[0] && global.is_none();
                for chunks in run.chunks(if zeros { run.len() } else { CHUNKS_AT_ONCE }) {
                    let size = Size((chunks.len() * CHUNK_SIZE) as u64).min(buffer.size - done);
                    if zeros {
                        self.device.fill(Range::new(*start + done, size), 0)?;
                    } else {
                        bytes.resize(size.as_usize(), 0);
                        let first = done.as_usize() / CHUNK_SIZE;
                        for (index, chunk) in (first..).zip(bytes.chunks_mut(CHUNK_SIZE)) {
                            prologue.read(index, chunk)?;
                        }
                        relocated +=
                            self.relocation.apply_to_memory(buffer.address + done, &mut bytes);
                        write(done, &bytes)?;
                    }
                    done += size;
                    progress.advance(size.0);
                }
            }
            for slot in slots {
                write(slot.offset, &slot.loaded.0.to_le_bytes())?;
            }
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
        mut visit: impl FnMut(Size, &mut [u8]) -> Result<()>,
    ) -> Result<()> {
        let mut bytes = Vec::new();
        let whole = Range::new(region.start, region.buffer.size);
        let progress = Progress::bytes("reading back", whole.size);
        for piece in whole.pieces(Size((CHUNKS_AT_ONCE * CHUNK_SIZE) as u64)) {
            bytes.resize(piece.size.as_usize(), 0);
            self.device.read(piece.start, &mut bytes)?;
            progress.advance(piece.size.0);
            for (index, chunk) in bytes.chunks_mut(CHUNK_SIZE).enumerate() {
                visit((piece.start - whole.start) + Size((index * CHUNK_SIZE) as u64), chunk)?;
            }
        }
        Ok(())
    }
}

impl<'a> Region<'a> {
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

//! One lane's access to device memory, LDS or scratch.

use crate::wave::{JUNK_BYTE, LANES, Surroundings, Wave};
use crate::{Access, Cause};

#[derive(Clone, Copy)]
pub(super) enum Place {
    Device(u64),
    Lds(u32),
    Scratch(u32),
    /// Beyond the end of a buffer resource, where loads give zero and stores are dropped.
    OutOfRange,
}

/// Memory as one lane sees it.
pub(super) struct View<'a, 'b, 'm> {
    pub wave: &'a mut Wave,
    pub surroundings: &'a mut Surroundings<'b, 'm>,
    pub lane: usize,
}

impl View<'_, '_, '_> {
    fn lds(&mut self, offset: u32, len: usize) -> Result<&mut [u8], Cause> {
        let (start, size) = (offset as usize, self.surroundings.lds.len() as u32);
        let bytes = self.surroundings.lds.get_mut(start..start + len);
        bytes.ok_or(Cause::LdsOverrun { offset: offset.into(), size })
    }

    fn scratch(&mut self, offset: u32, len: usize) -> Result<&mut [u8], Cause> {
        let (start, size) = (offset as usize, self.surroundings.launch.private_segment_size);
        if start + len > size as usize {
            return Err(Cause::ScratchOverrun { offset: offset.into(), size });
        }
        // A kernel that makes indirect calls asks for far more stack than it uses.
        self.wave.scratch.resize(LANES, Vec::new());
        let bytes = &mut self.wave.scratch[self.lane];
        if bytes.len() < start + len {
            bytes.resize((start + len).next_multiple_of(256), JUNK_BYTE);
        }
        Ok(&mut bytes[start..start + len])
    }

    /// Loads a number of up to 8 bytes.
    pub fn load(&mut self, place: Place, len: usize) -> Result<u64, Cause> {
        let mut value = [0; 8];
        let bytes = &mut value[..len];
        match place {
            Place::Device(address) => self.surroundings.bus.read(address, bytes, Access::Read)?,
            Place::Lds(offset) => bytes.copy_from_slice(self.lds(offset, len)?),
            Place::Scratch(offset) => bytes.copy_from_slice(self.scratch(offset, len)?),
            Place::OutOfRange => {}
        }
        Ok(u64::from_le_bytes(value))
    }

    pub fn store(&mut self, place: Place, len: usize, value: u64) -> Result<(), Cause> {
        let bytes = &value.to_le_bytes()[..len];
        match place {
            Place::Device(address) => self.surroundings.bus.write(address, bytes)?,
            Place::Lds(offset) => self.lds(offset, len)?.copy_from_slice(bytes),
            Place::Scratch(offset) => self.scratch(offset, len)?.copy_from_slice(bytes),
            Place::OutOfRange => {}
        }
        Ok(())
    }

    /// Atomically replaces a number, and returns its old value.
    pub fn update(
        &mut self,
        place: Place,
        len: usize,
        new: impl Fn(u64) -> u64,
    ) -> Result<u64, Cause> {
        match place {
            Place::Device(address) => self.surroundings.bus.update(address, len, new),
            Place::Scratch(_) => Err(Cause::Unsupported("an atomic operation on scratch".into())),
            Place::Lds(offset) if !(offset as usize).is_multiple_of(len) => Err(Cause::Misaligned(
                self.surroundings.launch.apertures.shared | u64::from(offset),
            )),
            Place::Lds(_) | Place::OutOfRange => {
                let old = self.load(place, len)?;
                self.store(place, len, new(old))?;
                Ok(old)
            }
        }
    }
}

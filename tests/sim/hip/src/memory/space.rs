//! Who holds each buffer, and where each device has it mapped.

use std::collections::BTreeMap;
use std::sync::Arc;

use krec_sim_gfx::{Access, Region};

use super::{ADDRESS_END, Buffer, PAGE};
use crate::Result;
use crate::config::MAX_DEVICES;
use crate::topology::Device;

#[derive(Clone, Copy)]
pub struct Rights {
    pub read: bool,
    pub write: bool,
    pub execute: bool,
}

struct Mapping {
    buffer: Arc<Buffer>,
    offset: u64,
    size: u64,
    rights: Rights,
}

/// A buffer that libdrm has opened on a device.
struct Import {
    buffer: Arc<Buffer>,
    references: usize,
    addresses: Vec<u64>,
}

pub struct Space {
    /// By id, which is also the handle.
    buffers: BTreeMap<u32, Arc<Buffer>>,
    imports: BTreeMap<(Device, u32), Import>,
    /// For each device, by first address.
    tables: [BTreeMap<u64, Mapping>; MAX_DEVICES],
}

impl Space {
    pub const fn new() -> Self {
        let tables = [const { BTreeMap::new() }; MAX_DEVICES];
        Self { buffers: BTreeMap::new(), imports: BTreeMap::new(), tables }
    }

    pub fn add(&mut self, buffer: Buffer) {
        self.buffers.insert(buffer.id, Arc::new(buffer));
    }

    pub fn buffer(&self, handle: u64) -> Result<Arc<Buffer>> {
        let buffer = u32::try_from(handle).ok().and_then(|id| self.buffers.get(&id));
        buffer.cloned().ok_or_else(|| refusal!(EINVAL, "no buffer has the handle {handle:#x}"))
    }

    /// A buffer that has a handle, or that only an import keeps alive.
    pub fn find(&self, id: u32) -> Result<Arc<Buffer>> {
        let import = Device::all().find_map(|device| self.imports.get(&(device, id)));
        import.map_or_else(|| self.buffer(id.into()), |import| Ok(import.buffer.clone()))
    }

    pub fn at_mmap_offset(&self, offset: u64) -> Result<Arc<Buffer>> {
        require!(offset as u32 == 0, EINVAL, "no buffer starts at offset {offset:#x}");
        self.find((offset >> 32) as u32)
    }

    pub fn free(&mut self, handle: u64) -> Result {
        let buffer = self.buffer(handle)?;
        for device in Device::all() {
            self.remove(device, buffer.id, buffer.address);
        }
        self.buffers.remove(&buffer.id);
        Ok(())
    }

    /// Maps a buffer at its own address, unless that is done already.
    pub fn map_whole(&mut self, device: Device, handle: u64) -> Result {
        let buffer = self.buffer(handle)?;
        require!(buffer.address != 0, EINVAL, "buffer {handle} has no address");
        if self.is_mapped(device, buffer.id, buffer.address) {
            return Ok(());
        }
        let (address, size, rights) = (buffer.address, buffer.size, buffer.rights);
        self.insert(device, address, Mapping { buffer, offset: 0, size, rights })
    }

    pub fn unmap_whole(&mut self, device: Device, handle: u64) -> Result {
        let buffer = self.buffer(handle)?;
        self.remove(device, buffer.id, buffer.address);
        Ok(())
    }

    /// Opens a buffer on a device, and returns its size.
    pub fn import(&mut self, device: Device, id: u32) -> Result<u64> {
        let buffer = self.find(id)?;
        let new = Import { buffer, references: 0, addresses: Vec::new() };
        let import = self.imports.entry((device, id)).or_insert(new);
        import.references += 1;
        Ok(import.buffer.size)
    }

    fn imported(&mut self, device: Device, id: u32) -> Result<&mut Import> {
        let import = self.imports.get_mut(&(device, id));
        import.ok_or_else(|| refusal!(ENOENT, "buffer {id} is not open on {device:?}"))
    }

    /// Undoes one `import`. The last takes the mappings with it.
    pub fn release(&mut self, device: Device, id: u32) -> Result {
        let import = self.imported(device, id)?;
        import.references -= 1;
        if import.references == 0 {
            for address in std::mem::take(&mut import.addresses) {
                self.remove(device, id, address);
            }
            self.imports.remove(&(device, id));
        }
        Ok(())
    }

    pub fn map_import(
        &mut self,
        device: Device,
        id: u32,
        offset: u64,
        size: u64,
        address: u64,
        rights: Rights,
    ) -> Result {
        let buffer = self.imported(device, id)?.buffer.clone();
        let fits = offset <= buffer.size && size <= buffer.size - offset;
        require!(fits, EINVAL, "buffer {id} has no {size} bytes at offset {offset}");
        let size = size.next_multiple_of(PAGE);
        self.insert(device, address, Mapping { buffer, offset, size, rights })?;
        self.imported(device, id)?.addresses.push(address);
        Ok(())
    }

    pub fn unmap(&mut self, device: Device, id: u32, address: u64) -> Result {
        require!(self.is_mapped(device, id, address), ENOENT, "buffer {id} is not at {address:#x}");
        self.imported(device, id)?.addresses.retain(|&other| other != address);
        self.remove(device, id, address);
        Ok(())
    }

    fn is_mapped(&self, device: Device, id: u32, address: u64) -> bool {
        self.tables[device.index()].get(&address).is_some_and(|mapping| mapping.buffer.id == id)
    }

    fn remove(&mut self, device: Device, id: u32, address: u64) {
        if self.is_mapped(device, id, address) {
            self.tables[device.index()].remove(&address);
        }
    }

    fn insert(&mut self, device: Device, address: u64, mapping: Mapping) -> Result {
        let end = address.saturating_add(mapping.size);
        let valid =
            (address | mapping.offset).is_multiple_of(PAGE) && address < end && end <= ADDRESS_END;
        require!(valid, EINVAL, "{address:#x}..{end:#x} is no range of pages");
        let table = &mut self.tables[device.index()];
        let taken =
            table.range(..end).next_back().is_some_and(|(start, last)| start + last.size > address);
        require!(!taken, EINVAL, "{address:#x}..{end:#x} overlaps another mapping");
        table.insert(address, mapping);
        Ok(())
    }

    fn mapping(&self, device: Device, address: u64) -> Option<(u64, &Mapping)> {
        let (&start, mapping) = self.tables[device.index()].range(..=address).next_back()?;
        (address - start < mapping.size).then_some((start, mapping))
    }

    pub fn is_present(&self, device: Device, address: u64) -> bool {
        self.mapping(device, address).is_some()
    }

    /// The storage around `address`, which is valid until the mapping is removed.
    pub fn translate(&self, device: Device, address: u64, access: Access) -> Option<Region> {
        let (start, Mapping { buffer, offset, size, rights }) = self.mapping(device, address)?;
        let allowed = match access {
            Access::Read => rights.read,
            Access::Write => rights.write,
            Access::Execute => rights.execute,
        };
        allowed.then(|| {
            let ready = buffer.touch(offset + address - start);
            let (first, end) = (ready.start.max(*offset), ready.end.min(offset + size));
            Region { start: start + first - offset, len: end - first, host: buffer.host(first) }
        })
    }
}

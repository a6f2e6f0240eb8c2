//! Allocations whose addresses the driver chooses.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::host::Region;
use super::physical::{Physical, junk};
use super::ranges::Ranges;
use super::space::{Access, Allocation, Backing, Kind, READ, READ_WRITE};
use crate::abi::constants;
use crate::config::CONFIG;
use crate::context::{Context, Device};
use crate::driver::Driver;
use crate::error::{Result, error, require};
use crate::handle::{Id, unique};
use crate::limits::{ALIGNMENT, GRANULE, MAX_DEVICES};

/// Allocations up to this size share granules.
const SMALL: u64 = GRANULE / 2;
/// Host memory cannot be sparse and hold junk too, so only this much of an allocation does.
const HOST_JUNK: u64 = 16 << 20;

constants!(CUmemorytype: CU_MEMORYTYPE_HOST, CU_MEMORYTYPE_DEVICE);

/// Allocations share a granule only if all of this is the same.
type Owner = (Kind, Device, Option<Id<Context>>);

#[derive(Default)]
pub struct Heap {
    /// The addresses of all device allocations, from the first one on.
    addresses: Option<(Region, Ranges)>,
    /// The free parts of each shared granule.
    granules: BTreeMap<Owner, BTreeMap<u64, Ranges>>,
    /// By handle. A default pool is here once it has been used.
    pub pools: BTreeMap<u64, Pool>,
    /// The pools that have been made their device's current one.
    pub current_pools: BTreeMap<Device, u64>,
    /// For each imported address, its exporter's id of the buffer and how often it is open.
    imports: BTreeMap<u64, (u64, u64)>,
}

/// It keeps no spare memory, whatever its threshold says.
pub struct Pool {
    pub device: Device,
    pub release_threshold: u64,
}

pub struct Request {
    pub kind: Kind,
    pub context: Id<Context>,
    pub size: u64,
    pub align: u64,
    pub flags: u32,
}

impl Request {
    pub fn new(kind: Kind, context: Id<Context>, size: u64) -> Self {
        Self { kind, context, size, align: ALIGNMENT, flags: 0 }
    }
}

impl Heap {
    pub fn contains(&self, address: u64) -> bool {
        self.addresses.as_ref().is_some_and(|(region, _)| region.range().contains(&address))
    }

    fn addresses(&mut self) -> Result<&mut Ranges> {
        let (_, free) = match &mut self.addresses {
            Some(addresses) => addresses,
            unset => {
                // Four times the memory leaves room for fragmentation.
                let size = (4 * CONFIG.memory * CONFIG.devices as u64).next_multiple_of(GRANULE);
                let region = Region::reserve(size, GRANULE)?;
                let free = Ranges::new(region.range());
                unset.insert((region, free))
            }
        };
        Ok(free)
    }
}

impl Allocation {
    pub fn new(range: Range<u64>, (kind, device, context): Owner, flags: u32) -> Self {
        let buffer_id = unique();
        let (sync_memops, pool, doomed) = Default::default();
        Self { range, kind, device, context, buffer_id, flags, sync_memops, pool, doomed }
    }

    pub fn size(&self) -> u64 {
        self.range.end - self.range.start
    }

    pub fn memory_type(&self) -> u32 {
        if self.kind.is_host() { CU_MEMORYTYPE_HOST } else { CU_MEMORYTYPE_DEVICE }
    }
}

/// How much of a shared granule an allocation takes. Variables are packed.
fn footprint(kind: Kind, size: u64) -> u64 {
    if kind == Kind::Global { size } else { size.next_multiple_of(ALIGNMENT) }
}

impl Driver {
    /// Allocates memory that holds junk.
    pub fn allocate(&mut self, request: Request) -> Result<u64> {
        let Request { kind, context, size, align, flags } = request;
        require!(size > 0, CUDA_ERROR_INVALID_VALUE, "the size is 0");
        require!(size < 1 << 47, CUDA_ERROR_OUT_OF_MEMORY, "{size} bytes fit nowhere");
        let owner = (kind, self.contexts[context].device, (kind != Kind::Pool).then_some(context));
        let (address, junk_bytes) = if kind.is_host() || kind.is_managed() {
            let region = Region::accessible(size)?;
            let range = region.range();
            self.map_host(range.clone(), Some(region), READ_WRITE);
            (range.start, size.min(HOST_JUNK))
        } else if size > SMALL {
            (self.map_granules(owner, size.next_multiple_of(GRANULE))?, 0)
        } else {
            (self.share_granule(owner, footprint(kind, size), align)?, size)
        };
        self.space.fill(address, junk_bytes, junk()).expect("new memory is mapped");
        let allocation = Allocation::new(address..address + size, owner, flags);
        self.space.allocations.insert(address, allocation);
        Ok(address)
    }

    /// Lets the device reach memory that the caller owns.
    pub fn register(&mut self, range: Range<u64>, read_only: bool, flags: u32) -> Result {
        let context = self.current()?;
        let device = self.is_device_address(range.start);
        require!(!device, CUDA_ERROR_INVALID_VALUE, "{:#x} is a device address", range.start);
        let fresh = !self.space.overlaps_mapping(&range);
        require!(fresh, CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED, "{range:x?} is pinned already");
        self.map_host(range.clone(), None, if read_only { READ } else { READ_WRITE });
        let owner = (Kind::Registered, self.contexts[context].device, Some(context));
        self.space.allocations.insert(range.start, Allocation::new(range, owner, flags));
        Ok(())
    }

    /// Maps all of another process's `physical`, of which `size` bytes at `offset` are the buffer.
    pub fn open_ipc(
        &mut self,
        context: Id<Context>,
        buffer_id: u64,
        physical: Arc<Physical>,
        offset: u64,
        size: u64,
    ) -> Result<u64> {
        for (address, (id, times)) in &mut self.heap.imports {
            if *id == buffer_id && self.space.allocations[address].context == Some(context) {
                *times += 1;
                return Ok(*address);
            }
        }
        let owner = (Kind::Imported, physical.device, Some(context));
        let address = self.map_physical(physical, Access::Context(context))? + offset;
        self.space.allocations.insert(address, Allocation::new(address..address + size, owner, 0));
        self.heap.imports.insert(address, (buffer_id, 1));
        Ok(address)
    }

    pub fn close_ipc(&mut self, address: u64) {
        match self.heap.imports.get_mut(&address) {
            Some((_, times @ 2..)) => *times -= 1,
            _ => self.free(address),
        }
    }

    /// Whether the host would fault at `address` because the device has reserved it.
    pub fn is_device_address(&self, address: u64) -> bool {
        self.heap.contains(address) || self.vmm.reservation(address).is_some()
    }

    /// The allocation that the caller may free at `address`, which must be of one of `kinds`.
    pub fn freeable(&mut self, address: u64, kinds: &[Kind]) -> Result<&mut Allocation> {
        let found = self.space.allocations.get_mut(&address);
        found.filter(|found| kinds.contains(&found.kind) && !found.doomed).ok_or_else(|| {
            error!(CUDA_ERROR_INVALID_VALUE, "{address:#x} starts nothing that this call can free")
        })
    }

    /// Frees the allocation at `address`, if it is still there.
    pub fn free(&mut self, address: u64) {
        let Some(allocation) = self.space.allocations.remove(&address) else { return };
        let mut start = address;
        if self.heap.imports.remove(&address).is_some() {
            start -= address % GRANULE;
        } else if self.heap.contains(address) && allocation.size() <= SMALL {
            start -= address % GRANULE;
            let owner = (allocation.kind, allocation.device, allocation.context);
            let granules = self.heap.granules.entry(owner).or_default();
            let free = granules.get_mut(&start).expect("a small allocation lies in a granule");
            if free.give(address, footprint(allocation.kind, allocation.size())) < GRANULE {
                return;
            }
            granules.remove(&start);
        }
        let mapping = self.space.mappings.remove(&start).expect("an allocation is mapped");
        if let (Backing::Device(physical), Some((_, free))) =
            (mapping.backing, &mut self.heap.addresses)
        {
            free.give(start, physical.size);
        }
    }

    fn share_granule(&mut self, owner: Owner, size: u64, align: u64) -> Result<u64> {
        loop {
            let granules = self.heap.granules.entry(owner).or_default();
            if let Some(address) = granules.values_mut().find_map(|free| free.take(size, align)) {
                return Ok(address);
            }
            let start = self.map_granules(owner, GRANULE)?;
            let granules = self.heap.granules.entry(owner).or_default();
            granules.insert(start, Ranges::new(start..start + GRANULE));
        }
    }

    fn map_granules(&mut self, (_, device, context): Owner, size: u64) -> Result<u64> {
        let mut flags = [0; MAX_DEVICES];
        flags[device.index()] = READ_WRITE;
        let access = context.map_or(Access::Devices(flags), Access::Context);
        self.map_physical(Physical::new(device, size)?, access)
    }

    fn map_physical(&mut self, physical: Arc<Physical>, access: Access) -> Result<u64> {
        let start = self.heap.addresses()?.take(physical.size, GRANULE);
        let start =
            start.ok_or_else(|| error!(CUDA_ERROR_OUT_OF_MEMORY, "no addresses are left"))?;
        self.space.map(start..start + physical.size, Backing::Device(physical), access);
        Ok(start)
    }

    fn map_host(&mut self, range: Range<u64>, region: Option<Region>, flags: u32) {
        let access = Access::Devices([flags; MAX_DEVICES]);
        self.space.map(range, Backing::Host { _owned: region }, access);
    }
}

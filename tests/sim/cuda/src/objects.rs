//! What a context holds for its kernels beside linear memory: arrays, textures, surfaces, the heap.

use std::collections::BTreeMap;
use std::ops::Range;

use krec_sim_ptx::{BadAddress, Memory, Tensor, Texels};

use crate::api::{ArrayShape, decode_tensor_map};
use crate::handle::{Id, Table, random};
use crate::memory::View;

/// Its rows lie, padded, in an allocation whose address no caller learns.
#[derive(Clone, Copy)]
pub struct Array {
    pub shape: ArrayShape,
    pub address: u64,
    pub pitch: u64,
    /// Whether it is a level of a mipmapped array, and so ends with that.
    pub is_level: bool,
}

pub struct Mipmap(pub Vec<Id<Array>>);

#[derive(Default)]
pub struct Objects {
    pub arrays: Table<Array>,
    pub mipmaps: Table<Mipmap>,
    /// The texture and surface objects, each with its array.
    pub numbered: BTreeMap<u64, (Texels, Option<Id<Array>>)>,
    heap: Heap,
}

/// The blocks that kernels have allocated. No host call reaches them, and they move in every run.
struct Heap {
    addresses: Range<u64>,
    blocks: BTreeMap<u64, Vec<u8>>,
    used: u64,
}

impl Default for Heap {
    fn default() -> Self {
        let start = 0x2800_0000_0000 + ((random() % (1 << 20)) << 20);
        Self { addresses: start..start, blocks: BTreeMap::new(), used: 0 }
    }
}

impl Heap {
    fn bytes(&mut self, address: u64, size: usize) -> Result<&mut [u8], BadAddress> {
        let (start, block) = self.blocks.range_mut(..=address).next_back().ok_or(BadAddress)?;
        let offset = (address - start) as usize;
        block.get_mut(offset..offset + size).ok_or(BadAddress)
    }
}

/// All that one context's kernels can reach.
pub struct KernelView<'a> {
    pub memory: View<'a>,
    pub objects: &'a mut Objects,
    /// `CU_LIMIT_MALLOC_HEAP_SIZE`
    pub heap_size: u64,
}

impl Memory for KernelView<'_> {
    fn read(&mut self, address: u64, bytes: &mut [u8]) -> Result<(), BadAddress> {
        if !self.objects.heap.addresses.contains(&address) {
            return self.memory.read(address, bytes);
        }
        self.objects.heap.bytes(address, bytes.len()).map(|held| bytes.copy_from_slice(held))
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), BadAddress> {
        if !self.objects.heap.addresses.contains(&address) {
            return self.memory.write(address, bytes);
        }
        self.objects.heap.bytes(address, bytes.len()).map(|held| held.copy_from_slice(bytes))
    }

    fn allocate(&mut self, size: u64) -> Option<u64> {
        let heap = &mut self.objects.heap;
        if size > self.heap_size.saturating_sub(heap.used) {
            return Some(0);
        }
        // No address is used twice, and a gap follows each block, so that a misuse faults.
        let address = heap.addresses.end;
        heap.addresses.end += size.next_multiple_of(16) + 16;
        heap.used += size;
        heap.blocks.insert(address, vec![0xA5; size as usize]);
        Some(address)
    }

    fn free(&mut self, address: u64) -> Result<(), BadAddress> {
        let heap = &mut self.objects.heap;
        heap.used -= heap.blocks.remove(&address).ok_or(BadAddress)?.len() as u64;
        Ok(())
    }

    fn texels(&mut self, handle: u64) -> Option<Texels> {
        let &(texels, array) = self.objects.numbered.get(&handle)?;
        array.is_none_or(|array| self.objects.arrays.find(array).is_some()).then_some(texels)
    }

    fn tensor(&mut self, map: &[u8; 128]) -> Option<Tensor> {
        decode_tensor_map(map)
    }
}

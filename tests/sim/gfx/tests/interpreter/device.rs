//! A minimal driver: memory, a loader and a launcher.

use krec_sim_gfx::{Access, Apertures, Dispatch, Fault, Launch, Memory, Progress, Region};
use object::{Object, ObjectSegment, ObjectSymbol};

pub const APERTURES: Apertures = Apertures { shared: 1 << 48, private: 2 << 48 };
const PAGE: u64 = 4096;

struct Allocation {
    start: u64,
    words: Vec<u64>,
    /// What it allows besides reading.
    allows: Access,
}

/// Memory with one code object in it. It is mapped a page at a time, so that accesses straddle.
pub struct Device<'a> {
    object: object::File<'a>,
    allocations: Vec<Allocation>,
    pub interrupts: Vec<u32>,
}

// SAFETY: regions lie in aligned vectors, which nothing else touches while `run` has the device.
unsafe impl Memory for Device<'_> {
    fn region(&mut self, address: u64, access: Access) -> Option<Region> {
        let allocation = self.allocations.iter_mut().rfind(|at| at.start <= address)?;
        let (offset, len) = (address - allocation.start, 8 * allocation.words.len() as u64);
        let page = offset / PAGE * PAGE;
        (offset < len && [Access::Read, allocation.allows].contains(&access)).then(|| Region {
            start: allocation.start + page,
            len: PAGE.min(len - page),
            host: allocation.words.as_mut_ptr().cast::<u8>().wrapping_add(page as usize),
        })
    }

    fn interrupt(&mut self, event: u32) -> bool {
        self.interrupts.push(event);
        true
    }
}

impl<'a> Device<'a> {
    pub fn new(code: &'a [u8]) -> Self {
        let object = object::File::parse(code).unwrap();
        let mut device = Self { object, allocations: Vec::new(), interrupts: Vec::new() };
        device.allocate(&[]);
        device.reload(code);
        device
    }

    /// Puts other code at the same address.
    pub fn reload(&mut self, code: &'a [u8]) {
        self.object = object::File::parse(code).unwrap();
        let mut bytes = Vec::new();
        for segment in self.object.segments() {
            let (start, data) = (segment.address() as usize, segment.data().unwrap());
            bytes.resize(bytes.len().max(start + segment.size() as usize).next_multiple_of(8), 0);
            bytes[start..][..data.len()].copy_from_slice(data);
        }
        let image = &mut self.allocations[0];
        image.words = bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect();
        image.allows = Access::Execute;
        // The test kernels have only relative relocations.
        for (at, relocation) in self.object.dynamic_relocations().into_iter().flatten() {
            image.words[at as usize / 8] = image.start.wrapping_add_signed(relocation.addend());
        }
    }

    pub fn allocate(&mut self, words: &[u64]) -> u64 {
        // Just below a multiple of 4 GiB, so that address arithmetic has to carry.
        let start = ((self.allocations.len() as u64 + 2) << 32) - PAGE;
        self.allocations.push(Allocation { start, words: words.to_vec(), allows: Access::Write });
        start
    }

    /// The words from `address` to the end of its allocation.
    pub fn words(&mut self, address: u64) -> &mut [u64] {
        let allocation = self.allocations.iter_mut().rfind(|at| at.start <= address).unwrap();
        &mut allocation.words[(address - allocation.start) as usize / 8..]
    }

    pub fn address(&self, symbol: &str) -> u64 {
        let found = self.object.dynamic_symbols().find(|found| found.name() == Ok(symbol));
        self.allocations[0].start + found.unwrap_or_else(|| panic!("no {symbol}")).address()
    }

    /// A launch with 64-bit arguments. `grid` counts work-items.
    pub fn launch(
        &mut self,
        kernel: &str,
        grid: [u32; 3],
        group: [u16; 3],
        arguments: &[u64],
    ) -> Launch {
        let kernel_object = self.address(&format!("{kernel}.kd"));
        let image = &self.allocations[0];
        let sizes = image.words[(kernel_object - image.start) as usize / 8];
        let ([x, y, z], [width, height, depth]) = (grid.map(u64::from), group.map(u64::from));
        let packet =
            [width << 32 | height << 48, depth | x << 32, y | z << 32, sizes.rotate_left(32)];
        let mut queue = [0; 32];
        queue[8] = APERTURES.shared >> 32 | APERTURES.private;
        Launch {
            kernel_object,
            kernarg_address: self.allocate(&[arguments, &[0; 32]].concat()),
            packet_address: self.allocate(&packet),
            queue_address: self.allocate(&queue),
            dispatch_id: 0,
            grid_size: grid,
            workgroup_size: group,
            group_segment_size: sizes as u32,
            private_segment_size: (sizes >> 32) as u32,
            apertures: APERTURES,
        }
    }

    /// Runs to the end, in slices short enough that every kernel is also resumed.
    pub fn finish(&mut self, launch: Launch) -> Result<(), Fault> {
        let mut dispatch = Dispatch::new(launch);
        for _ in 0..200_000 {
            if dispatch.run(self, 97)? == Progress::Finished {
                return Ok(());
            }
        }
        panic!("the kernel does not end");
    }

    /// What a kernel makes of the one buffer that is its argument.
    pub fn transform(&mut self, kernel: &str, grid: u32, group: u16, words: &[u64]) -> Vec<u64> {
        let buffer = self.allocate(words);
        let launch = self.launch(kernel, [grid, 1, 1], [group, 1, 1], &[buffer]);
        self.finish(launch).unwrap_or_else(|fault| panic!("{kernel}: {fault}"));
        self.words(buffer).to_vec()
    }
}

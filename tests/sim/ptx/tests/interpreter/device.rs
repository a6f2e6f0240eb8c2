//! A minimal device: it places a program's variables, hands out buffers and runs launches.

use std::collections::BTreeMap;
use std::sync::Arc;

use krec_sim_ptx::{BadAddress, Fault, Grid, Instance, Launch, Memory, Program, Progress};

pub const HEADER: &str = ".version 8.0\n.target sm_80\n.address_size 64\n";

/// A module whose kernel `k` runs `body`, which starts on line 5 with its parameter in `out`.
pub fn module(declarations: &str, body: &str) -> String {
    format!(
        "{HEADER}{declarations} .visible .entry k(.param .u64 first) {{ .reg .pred p, q, p<4>; \
         .reg .b16 h, h<4>; .reg .b32 r, r<4>; .reg .b64 out, d, d<4>; ld.param.u64 out, [first];\n\
         {body}\n}}\n"
    )
}

#[derive(Default)]
pub struct Buffers(BTreeMap<u64, Vec<u8>>);

impl Buffers {
    pub fn add(&mut self, bytes: Vec<u8>) -> u64 {
        let address = self.0.last_key_value().map_or(0x7000 << 32, |(last, _)| last + (1 << 32));
        self.0.insert(address, bytes);
        address
    }

    fn bytes(&mut self, address: u64, size: usize) -> Result<&mut [u8], BadAddress> {
        let (start, buffer) = self.0.range_mut(..=address).next_back().ok_or(BadAddress)?;
        let offset = (address - start) as usize;
        buffer.get_mut(offset..offset + size).ok_or(BadAddress)
    }
}

impl Memory for Buffers {
    fn read(&mut self, address: u64, bytes: &mut [u8]) -> Result<(), BadAddress> {
        self.bytes(address, bytes.len()).map(|own| bytes.copy_from_slice(own))
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), BadAddress> {
        self.bytes(address, bytes.len()).map(|own| own.copy_from_slice(bytes))
    }

    fn allocate(&mut self, size: u64) -> Option<u64> {
        Some(self.add(vec![0xee; size as usize]))
    }

    fn free(&mut self, address: u64) -> Result<(), BadAddress> {
        self.0.remove(&address).map(drop).ok_or(BadAddress)
    }
}

pub struct Device {
    pub instance: Arc<Instance>,
    pub memory: Buffers,
    pub printed: String,
}

impl Device {
    pub fn load(sources: &[impl AsRef<str>]) -> Self {
        let sources: Vec<_> = sources.iter().map(AsRef::as_ref).collect();
        let program = Arc::new(Program::link(&sources).unwrap());
        let mut memory = Buffers::default();
        let addresses = program.variables().iter().map(|_| memory.add(Vec::new())).collect();
        let instance = Instance::new(program, addresses, 0x1234_5000).unwrap();
        for (index, address) in instance.addresses().iter().enumerate() {
            memory.0.insert(*address, instance.initial_bytes(index));
        }
        Self { instance: Arc::new(instance), memory, printed: String::new() }
    }

    /// A new buffer of zeroed 64-bit words.
    pub fn zeros(&mut self, words: usize) -> u64 {
        self.memory.add(vec![0; 8 * words])
    }

    pub fn words(&self, buffer: u64) -> Vec<u64> {
        words(&self.memory.0[&buffer])
    }

    /// A one-dimensional launch of the kernel whose name contains `name`.
    pub fn launch(&self, name: &str, blocks: u32, threads: u32, arguments: &[u64]) -> Launch {
        let mut kernels = self.instance.program().kernels().iter();
        Launch {
            kernel: kernels.position(|kernel| kernel.name.contains(name)).expect(name),
            grid: [blocks, 1, 1],
            block: [threads, 1, 1],
            dynamic_shared_bytes: 0,
            parameters: arguments.iter().flat_map(|argument| argument.to_le_bytes()).collect(),
            cooperative: false,
        }
    }

    pub fn run(&mut self, launch: Launch) -> Result<(), Fault> {
        let mut grid = Grid::new(self.instance.clone(), launch).unwrap();
        let progress = grid.run(&mut self.memory, 200_000_000);
        self.printed += &String::from_utf8(grid.take_output()).unwrap();
        progress.map(|progress| assert_eq!(progress, Progress::Done, "the kernel does not end"))
    }

    /// Runs a kernel whose one parameter is a buffer of `words` zeros, and returns that buffer.
    pub fn output(
        &mut self,
        name: &str,
        blocks: u32,
        threads: u32,
        words: usize,
    ) -> Result<Vec<u64>, Fault> {
        let out = self.zeros(words);
        self.run(self.launch(name, blocks, threads, &[out]))?;
        Ok(self.words(out))
    }
}

pub fn words(bytes: &[u8]) -> Vec<u64> {
    bytes.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word)).collect()
}

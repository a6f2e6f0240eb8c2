//! Writes what `cuLinkComplete` returns: a cubin as `nvlink` lays one out, without machine code.

use krec_sim_ptx::{Kernel, Program, Space, Target, Variable, Visibility};

use crate::limits::SM;

const PROGBITS: u32 = 1;
const SYMTAB: u32 = 2;
const STRTAB: u32 = 3;
const RELA: u32 = 4;
const NOBITS: u32 = 8;
const CUDA_INFO: u32 = 0x7000_0000;
const WRITE: u64 = 1;
const ALLOC: u64 = 2;
const EXECUTE: u64 = 4;

const OBJECT: u8 = 1;
const FUNC: u8 = 2;
/// Marks a function's symbol as a kernel's.
const ENTRY: u8 = 0x10;
/// The relocation that stores a 64-bit generic address.
const GENERIC_64: u64 = 4;

// The sections that every cubin starts with, and the three that hold variables.
const NAMES: usize = 1;
const SYMBOLS: usize = 2;
const CONSTANT: usize = 3;
const INITIALISED: usize = 4;
const ZEROED: usize = 5;

/// Appends integers in little-endian order.
macro_rules! put {
    ($bytes:expr, $($value:expr),+) => {{ $($bytes.extend(($value).to_le_bytes());)+ }};
}

#[derive(Default)]
struct Section {
    name: u32,
    kind: u32,
    flags: u64,
    /// The section that this one is about.
    info: usize,
    data: Vec<u8>,
}

struct Symbol {
    name: u32,
    visibility: Visibility,
    kind: u8,
    other: u8,
    section: usize,
    value: u64,
    size: u64,
}

/// The sections so far. The names of sections and symbols share one string table.
struct Cubin {
    sections: Vec<Section>,
    symbols: Vec<Symbol>,
}

pub fn write(program: &Program, sources: &[String]) -> Vec<u8> {
    let mut cubin = Cubin::new();
    for (index, source) in sources.iter().enumerate() {
        let lines = source.lines().flat_map(|line| line.bytes().chain([0])).collect();
        cubin.section(&format!(".nv_debug_ptx_txt.{index}"), PROGBITS, 0, 0, lines);
    }
    // A variable's symbol has the variable's own index.
    program.variables().iter().for_each(|variable| cubin.variable(variable));
    program.kernels().iter().for_each(|kernel| cubin.kernel(kernel));
    cubin.symbols_and_relocations(program);
    cubin.finish()
}

impl Cubin {
    fn new() -> Self {
        let names = Section { kind: STRTAB, data: vec![0], ..Section::default() };
        let mut cubin = Self { sections: vec![Section::default(), names], symbols: Vec::new() };
        cubin.sections[NAMES].name = cubin.name(".strtab");
        cubin.section(".symtab", SYMTAB, 0, 0, Vec::new());
        cubin.section(".nv.constant3", PROGBITS, ALLOC, 0, Vec::new());
        cubin.section(".nv.global.init", PROGBITS, ALLOC | WRITE, 0, Vec::new());
        cubin.section(".nv.global", NOBITS, ALLOC | WRITE, 0, Vec::new());
        cubin
    }

    fn name(&mut self, name: &str) -> u32 {
        let names = &mut self.sections[NAMES].data;
        let offset = names.len() as u32;
        names.extend(name.bytes().chain([0]));
        offset
    }

    fn section(&mut self, name: &str, kind: u32, flags: u64, info: usize, data: Vec<u8>) -> usize {
        let name = self.name(name);
        self.sections.push(Section { name, kind, flags, info, data });
        self.sections.len() - 1
    }

    fn variable(&mut self, variable: &Variable) {
        let section = match variable.space {
            Space::Const => CONSTANT,
            _ if variable.initial.is_empty() && variable.relocations.is_empty() => ZEROED,
            _ => INITIALISED,
        };
        let data = &mut self.sections[section].data;
        let value = (data.len() as u64).next_multiple_of(variable.align);
        data.resize((value + variable.size) as usize, 0);
        data[value as usize..][..variable.initial.len()].copy_from_slice(&variable.initial);
        let (name, visibility, size) =
            (self.name(&variable.name), variable.visibility, variable.size);
        self.symbols.push(Symbol {
            name,
            visibility,
            kind: OBJECT,
            other: 0,
            section,
            value,
            size,
        });
    }

    /// Adds an empty function with a section of its own, and gives that section.
    fn function(&mut self, name: &str, visibility: Visibility, other: u8) -> usize {
        let section = self.section(&format!(".text.{name}"), PROGBITS, ALLOC | EXECUTE, 0, vec![]);
        let name = self.name(name);
        self.symbols.push(Symbol {
            name,
            visibility,
            kind: FUNC,
            other,
            section,
            value: 0,
            size: 0,
        });
        section
    }

    fn kernel(&mut self, kernel: &Kernel) {
        // A record is its format (4: sized), its attribute, its size and its value.
        let mut records = Vec::new();
        for (ordinal, parameter) in kernel.parameters.iter().enumerate().rev() {
            let (attribute, size) = match parameter.size as u32 {
                size if kernel.parameter_bytes > 4096 => (0x45_u8, size),
                size => (0x17, size << 18 | 0x1_f000),
            };
            put!(
                records,
                4_u8,
                attribute,
                12_u16,
                0_u32,
                ordinal as u16,
                parameter.offset as u16,
                size
            );
        }
        for (attribute, block) in [(0x05_u8, kernel.max_threads), (0x10, kernel.required_threads)] {
            if let Some([x, y, z]) = block {
                put!(records, 4_u8, attribute, 12_u16, x, y, z);
            }
        }
        let text = self.function(&kernel.name, kernel.visibility, ENTRY);
        self.section(&format!(".nv.info.{}", kernel.name), CUDA_INFO, 0, text, records);
    }

    fn symbols_and_relocations(&mut self, program: &Program) {
        let mut relocations = Vec::new();
        for (index, variable) in program.variables().iter().enumerate() {
            // A masked address, which is a single byte of one, is left to the embedded PTX.
            for relocation in variable.relocations.iter().filter(|it| it.bytes.len() == 8) {
                let target = match relocation.target {
                    Target::Variable(target) => target,
                    Target::Function(offset) => {
                        let name = format!("$function_{offset}_{}", self.symbols.len());
                        self.function(&name, Visibility::Private, 0);
                        self.symbols.len() - 1
                    }
                };
                let Symbol { section, value, .. } = self.symbols[index];
                relocations.push((section, value + relocation.offset, target, relocation.addend));
            }
        }

        // ELF wants local symbols first, after the null one.
        let mut order = Vec::from_iter(0..self.symbols.len());
        order.sort_by_key(|&index| self.symbols[index].visibility);
        let mut numbers = vec![0; order.len()];
        let table = &mut self.sections[SYMBOLS];
        (table.data, table.info) = (vec![0; 24], 1);
        for (place, index) in order.into_iter().enumerate() {
            numbers[index] = place as u64 + 1;
            let Symbol { name, visibility, kind, other, section, value, size } =
                self.symbols[index];
            let binding: u8 = match visibility {
                Visibility::Private => 0,
                Visibility::Visible => 1,
                Visibility::Weak => 2,
            };
            table.info += usize::from(binding == 0);
            put!(table.data, name, binding << 4 | kind, other, section as u16, value, size);
        }

        for (section, name) in [(CONSTANT, "constant3"), (INITIALISED, "global.init")] {
            let mut entries = Vec::new();
            for &(_, offset, target, addend) in relocations.iter().filter(|it| it.0 == section) {
                put!(entries, offset, numbers[target] << 32 | GENERIC_64, addend);
            }
            self.section(&format!(".rela.nv.{name}"), RELA, 0, section, entries);
        }
    }

    fn finish(self) -> Vec<u8> {
        const HEADER: usize = 64;
        let (mut body, mut headers) = (Vec::new(), vec![0; HEADER]);
        for Section { name, kind, flags, info, data } in &self.sections[1..] {
            let (link, entry_size) = match *kind {
                SYMTAB => (NAMES, 24_u64),
                RELA => (SYMBOLS, 24),
                CUDA_INFO => (SYMBOLS, 0),
                _ => (0, 0),
            };
            put!(
                headers,
                name,
                kind,
                flags,
                0_u64,
                (HEADER + body.len()) as u64,
                data.len() as u64
            );
            put!(headers, link as u32, *info as u32, 8_u64, entry_size);
            if *kind != NOBITS {
                body.extend(data);
                body.resize(body.len().next_multiple_of(8), 0);
            }
        }
        // A 64-bit little-endian executable for EM_CUDA (190), at CUDA 13's ABI version 8.
        let mut file = b"\x7fELF\x02\x01\x01\x41\x08\0\0\0\0\0\0\0".to_vec();
        put!(file, 2_u16, 190_u16, 1_u32, 0_u64, 0_u64, (HEADER + body.len()) as u64, *SM << 8 | 4);
        put!(file, HEADER as u16, 56_u16, 0_u16, 64_u16, self.sections.len() as u16, NAMES as u16);
        [file, body, headers].concat()
    }
}

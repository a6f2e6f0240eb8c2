//! Writes SPIR-V word by word, for what the installed compilers do not emit.

use spirv::{AddressingModel, ExecutionModel, MAGIC_NUMBER, MemoryModel, Op, StorageClass};

/// The types that every module starts with.
pub const BYTE: u32 = 1;
pub const LONG: u32 = 2;
/// A pointer to a `LONG` in global memory.
pub const POINTER: u32 = 3;

pub const GLOBAL: u32 = StorageClass::CrossWorkgroup as u32;

pub struct Assembly {
    words: Vec<u32>,
    last_id: u32,
}

/// A literal string.
pub fn string(text: &str) -> Vec<u32> {
    let mut bytes = text.as_bytes().to_vec();
    bytes.resize((bytes.len() + 1).next_multiple_of(4), 0);
    bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect()
}

impl Assembly {
    pub fn new() -> Self {
        let mut module = Self { words: vec![MAGIC_NUMBER, 0x10400, 0, 1 << 22, 0], last_id: 0 };
        module.add(Op::MemoryModel, &[AddressingModel::Physical64 as _, MemoryModel::OpenCL as _]);
        module.declare(Op::TypeInt, &[8, 0]);
        module.declare(Op::TypeInt, &[64, 0]);
        module.declare(Op::TypePointer, &[GLOBAL, LONG]);
        module
    }

    /// The id that the next result will have.
    pub fn next_id(&self) -> u32 {
        self.last_id + 1
    }

    pub fn add_raw(&mut self, opcode: u32, operands: &[u32]) {
        self.words.push(u32::from(u16::try_from(operands.len() + 1).unwrap()) << 16 | opcode);
        self.words.extend(operands);
    }

    pub fn add(&mut self, op: Op, operands: &[u32]) {
        self.add_raw(op as u32, operands);
    }

    /// Adds an instruction that starts with its result, as a type does.
    pub fn declare(&mut self, op: Op, operands: &[u32]) -> u32 {
        self.last_id += 1;
        self.add(op, &[&[self.last_id], operands].concat());
        self.last_id
    }

    /// Adds an instruction whose result has a type.
    pub fn value(&mut self, op: Op, type_id: u32, operands: &[u32]) -> u32 {
        self.last_id += 1;
        self.add(op, &[&[type_id, self.last_id], operands].concat());
        self.last_id
    }

    pub fn long(&mut self, number: u64) -> u32 {
        self.value(Op::Constant, LONG, &[number as u32, (number >> 32) as u32])
    }

    pub fn array(&mut self, element: u32, length: u64) -> u32 {
        let length = self.long(length);
        self.declare(Op::TypeArray, &[element, length])
    }

    pub fn variable(&mut self, name: &str, type_id: u32, initialiser: Option<u32>) -> u32 {
        let pointer = self.declare(Op::TypePointer, &[GLOBAL, type_id]);
        let id = self.value(Op::Variable, pointer, &[&[GLOBAL], initialiser.as_slice()].concat());
        self.add(Op::Name, &[vec![id], string(name)].concat());
        id
    }

    pub fn function(&mut self, parameters: &[u32], body: impl FnOnce(&mut Self)) -> u32 {
        let id = self.value(Op::Function, LONG, &[0, LONG]);
        for &type_id in parameters {
            self.value(Op::FunctionParameter, type_id, &[]);
        }
        body(self);
        self.add(Op::FunctionEnd, &[]);
        id
    }

    pub fn kernel(&mut self, name: &str, parameters: &[u32], body: impl FnOnce(&mut Self)) -> u32 {
        let id = self.function(parameters, body);
        self.add(Op::EntryPoint, &[vec![ExecutionModel::Kernel as u32, id], string(name)].concat());
        id
    }

    pub fn bytes(&self) -> Vec<u8> {
        self.words.iter().flat_map(|word| word.to_le_bytes()).collect()
    }

    pub fn read(&self) -> krec_image::Result<krec_image::level_zero::Module> {
        krec_image::level_zero::read(&self.bytes())
    }
}

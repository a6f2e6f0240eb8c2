//! The decoded form of a program, which is what threads run.

use crate::Target;
use crate::error::Raised;
use crate::isa::special::Special;
use crate::thread::Machine;

/// What an instruction does, with its operands and modifiers already bound.
pub type Action = Box<dyn Fn(&mut Machine) -> Result<(), Raised> + Send + Sync>;

pub struct Instruction {
    /// The predicate register, and the value that it must have.
    pub guard: Option<(Register, bool)>,
    pub action: Action,
    pub line: u32,
}

/// An index into the registers of a call frame.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Register(pub u32);

impl Register {
    /// `_`, which nothing reads.
    pub const SINK: Self = Self(0);
}

/// Something that an instruction reads.
#[derive(Clone, Copy)]
pub enum Source {
    Register(Register),
    Constant(u64),
    Not(Register),
    Special(Special),
    /// An address that is not known until a launch or a call, plus an offset.
    Address(Base, i64),
}

#[derive(Clone, Copy)]
pub enum Base {
    /// A variable in device memory, or a function.
    Target(Target),
    /// An index into [`Entry::shared_offsets`].
    Shared(usize),
    /// The current call frame in local memory.
    Frame,
}

/// Where a parameter or a result lies in a call frame.
#[derive(Clone, Copy)]
pub struct Slot {
    pub place: Place,
    pub size: usize,
}

#[derive(Clone, Copy)]
pub enum Place {
    Register(Register),
    Frame(usize),
}

pub struct Function {
    pub name: String,
    pub is_kernel: bool,
    /// The index of its first instruction.
    pub start: usize,
    pub registers: usize,
    /// Its `.local` variables, and its `.param` variables other than a kernel's parameters.
    pub frame_bytes: usize,
    pub frame_align: usize,
    pub parameters: Vec<Slot>,
    pub results: Vec<Slot>,
}

/// What launching a kernel takes, beyond its public description.
pub struct Entry {
    pub function: usize,
    /// The offset of each of the program's shared variables that the kernel can reach.
    pub shared_offsets: Vec<u32>,
    pub dynamic_shared_offset: u32,
}

#[derive(Default)]
pub struct Code {
    pub instructions: Vec<Instruction>,
    pub functions: Vec<Function>,
    /// One for each kernel.
    pub entries: Vec<Entry>,
}

/// The distance between function addresses.
pub const FUNCTION_STRIDE: u64 = 16;

impl std::fmt::Debug for Code {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} instructions", self.instructions.len())
    }
}

//! A linked program: its variables, its kernels and their decoded code.

use crate::code::Code;
use crate::{Error, link, syntax};

/// Where a [`Variable`] lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    /// `.global`
    Global,
    /// `.const`: kernels cannot store to it.
    Const,
}

/// A symbol's linking directive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Visibility {
    /// None: only its own module sees it, and another may use the same name.
    Private,
    /// `.weak` or `.common`
    Weak,
    /// `.visible`
    Visible,
}

/// What a [`Relocation`] points at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    /// An index into [`Program::variables`].
    Variable(usize),
    /// A function, by its offset from the instance's function base.
    Function(u64),
}

/// An address in a variable's initial value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Relocation {
    /// Where in the variable it goes.
    pub offset: u64,
    /// Whose address it is.
    pub target: Target,
    /// What is added to that address.
    pub addend: i64,
    /// Which of the address's little-endian bytes are stored: all eight unless it is masked.
    pub bytes: std::ops::Range<usize>,
}

/// A variable in device memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Variable {
    /// Its name in the PTX.
    pub name: String,
    /// Its state space.
    pub space: Space,
    /// Its size in bytes.
    pub size: u64,
    /// The alignment that its address needs.
    pub align: u64,
    /// Its linking directive.
    pub visibility: Visibility,
    /// Whether it has `.attribute(.managed)`.
    pub managed: bool,
    /// The start of its initial value, before relocation. The rest is zero.
    pub initial: Vec<u8>,
    /// The addresses in its initial value.
    pub relocations: Vec<Relocation>,
}

/// Where one of a kernel's parameters lies among its parameter bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Parameter {
    /// Its offset in bytes.
    pub offset: usize,
    /// Its size in bytes.
    pub size: usize,
}

/// An `.entry`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Kernel {
    /// Its name in the PTX.
    pub name: String,
    /// Its linking directive.
    pub visibility: Visibility,
    /// Its parameters, in order.
    pub parameters: Vec<Parameter>,
    /// Where its last parameter ends.
    pub parameter_bytes: usize,
    /// `.maxntid`, which bounds the product of a block's dimensions.
    pub max_threads: Option<[u32; 3]>,
    /// `.reqntid`, which fixes a block's dimensions.
    pub required_threads: Option<[u32; 3]>,
    /// The size of the `.shared` variables that it can reach.
    pub static_shared_bytes: u32,
    /// The size of its own `.local` variables.
    pub local_bytes: u32,
}

/// One or more PTX modules, linked and decoded.
#[derive(Debug)]
pub struct Program {
    pub(crate) target: u32,
    pub(crate) variables: Vec<Variable>,
    pub(crate) kernels: Vec<Kernel>,
    pub(crate) code: Code,
}

impl Program {
    /// Parses and links `sources`. Anything unknown or unresolved is an error that names its line.
    pub fn link(sources: &[&str]) -> Result<Self, Error> {
        let mut modules = Vec::new();
        for source in sources {
            modules.extend(syntax::parse(source)?);
        }
        link::link(&modules)
    }

    /// The highest SM number among the modules' `.target`s: 80 for `sm_80`.
    pub fn target(&self) -> u32 {
        self.target
    }

    /// The `.global` and `.const` variables.
    pub fn variables(&self) -> &[Variable] {
        &self.variables
    }

    /// The kernels.
    pub fn kernels(&self) -> &[Kernel] {
        &self.kernels
    }
}

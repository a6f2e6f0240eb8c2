//! What can go wrong: an error before a kernel starts, or a fault while it runs.

/// PTX that cannot be loaded, or a launch that cannot start. It names the cause.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(pub(crate) String);

impl Error {
    pub(crate) fn at(line: u32, message: impl std::fmt::Display) -> Self {
        Self(format!("PTX line {line}: {message}"))
    }
}

/// Why a kernel stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    /// An access outside valid memory, a store to read-only memory, or a stack overflow.
    IllegalAddress,
    /// An access that is not aligned to its size.
    MisalignedAddress,
    /// The `trap` instruction.
    Trap,
    /// A failed `assert`.
    Assert,
    /// Something that the ISA leaves undefined, such as a barrier that can never complete.
    IllegalUse,
}

/// A kernel's abnormal end.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Fault {
    /// The class of the fault.
    pub kind: FaultKind,
    /// What happened, with the kernel, block, thread and PTX line.
    pub message: String,
}

/// A fault that does not yet say where it happened. It is boxed to keep results small.
pub(crate) type Raised = Box<Fault>;

impl FaultKind {
    #[cold]
    pub(crate) fn raise(self, message: impl Into<String>) -> Raised {
        Box::new(Fault { kind: self, message: message.into() })
    }
}

//! Why and where a dispatch stopped.

use crate::Access;

/// The end of a dispatch that could not go on.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause} (at {pc:#x}, in wave {wave} of group {group:?})")]
pub struct Fault {
    /// What went wrong.
    pub cause: Cause,
    /// The address of the instruction, or of the kernel descriptor if no wave had started.
    pub pc: u64,
    /// The index of the work-group.
    pub group: [u32; 3],
    /// The index of the wave within its group.
    pub wave: u32,
}

/// What went wrong.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Cause {
    /// The driver does not allow this access to device memory.
    #[error("cannot {access} address {address:#x}")]
    BadAddress {
        /// The first byte that was refused.
        address: u64,
        /// What was tried.
        access: Access,
    },
    /// An atomic operation on an address that is not a multiple of its size.
    #[error("misaligned atomic operation at address {0:#x}")]
    Misaligned(u64),
    /// The kernel ran `s_trap` with this code. `__builtin_trap` and failed assertions use 2.
    #[error("the kernel trapped with code {0}")]
    Trap(u16),
    /// An instruction, operand or modifier that is invalid, or that the interpreter lacks.
    #[error("unknown instruction {:08x} {:08x}: {reason}", words[0], words[1])]
    UnknownInstruction {
        /// The encoding. The second word is 0 if it was not read.
        words: [u32; 2],
        /// The part that is not understood.
        reason: String,
    },
    /// An access beyond the group's local data share.
    #[error("offset {offset:#x} is outside the group's {size} bytes of LDS")]
    LdsOverrun {
        /// Where the access began.
        offset: u64,
        /// The packet's group segment size.
        size: u32,
    },
    /// An access beyond a work-item's private memory.
    #[error("offset {offset:#x} is outside the work-item's {size} bytes of scratch")]
    ScratchOverrun {
        /// Where the access began.
        offset: u64,
        /// The packet's private segment size.
        size: u32,
    },
    /// The packet or the kernel descriptor is invalid, or asks for what the interpreter lacks.
    #[error("invalid dispatch: {0}")]
    InvalidDispatch(String),
    /// A valid instruction met a state that the interpreter does not model.
    #[error("not simulated: {0}")]
    Unsupported(String),
}

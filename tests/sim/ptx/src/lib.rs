//! A strict PTX interpreter that knows nothing of the driver API.
//!
//! [`Program::link`] parses, links and decodes PTX modules. The caller places the program's
//! [variables](Variable) in its [`Memory`], which makes an [`Instance`], and runs a kernel of it as
//! a [`Grid`], one slice at a time.
//!
//! The interpreter is stricter than hardware: registers, shared and local memory start as junk,
//! every access is checked for range and alignment, and blocks run out of order. "The ISA" in
//! comments is NVIDIA's *Parallel Thread Execution ISA*.
//!
//! Text goes through `syntax`, `link` and `isa` to become `code`, which `grid`, `block` and
//! `thread` run. Each family of instructions is one file in `isa`, which both decodes and defines
//! it.

#![forbid(unsafe_code)]

mod block;
mod code;
mod error;
mod grid;
mod ieee;
mod instance;
mod isa;
mod link;
mod memory;
mod printf;
mod program;
mod syntax;
mod thread;
mod types;

pub use error::{Error, Fault, FaultKind};
pub use grid::{Grid, Launch, Progress};
pub use instance::Instance;
pub use isa::objects::{Addressing, Tensor, Texels};
pub use memory::{BadAddress, Memory};
pub use program::{Kernel, Parameter, Program, Relocation, Space, Target, Variable, Visibility};
pub use syntax::target_of;

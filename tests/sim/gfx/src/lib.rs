//! A gfx90a interpreter for the simulated AMD device.
//!
//! The driver implements [`Memory`], makes a [`Dispatch`] from each kernel dispatch packet, and
//! calls [`Dispatch::run`] until it is [`Progress::Finished`] or meets a [`Fault`].
//!
//! `dispatch` takes turns among groups, and `group` among waves. `decode` turns an instruction
//! into a closure when a wave first reaches it: `scalar`, `control`, `vector` and `access` each
//! do so for one family. They follow AMD's "Instinct MI200 Instruction Set Architecture".
//!
//! Registers, LDS and scratch start as junk, and whatever is not modelled is a fault. That includes
//! matrix, image and typed buffer instructions, GDS, rounding other than to nearest, and
//! `v_trig_preop_f64`, which the sine of a huge `double` needs.
//! Every instruction completes at once, so a missing `s_waitcnt` goes unnoticed. Functions that
//! hardware approximates, such as `v_rcp_f32`, are as exact as the host's.

mod access;
mod control;
mod decode;
mod dispatch;
mod fault;
mod group;
mod kernel;
mod memory;
mod opcodes;
mod operand;
mod scalar;
mod vector;
mod wave;

pub use decode::mnemonic;
pub use dispatch::{Apertures, Dispatch, Launch, Progress};
pub use fault::{Cause, Fault};
pub use memory::{Access, Memory, Region};

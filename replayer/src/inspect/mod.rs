//! Reads a capture's memory without a GPU.

mod density;
mod tensors;

pub use density::Density;
pub(crate) use tensors::Layout;
#[cfg(test)]
pub(crate) use tensors::{Piece, Reference};
pub use tensors::{Tensor, tensors};

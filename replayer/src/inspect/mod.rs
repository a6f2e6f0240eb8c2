//! Reads a capture's memory without a GPU.

mod compare;
mod density;
mod difference;
mod dims;
mod pairing;
mod picture;
pub(crate) mod saved;
mod side;
mod source;
mod tensors;

pub use compare::{Asked, Comparison, Unpaired, compare};
pub use density::Density;
pub use difference::{Difference, Errors, Largest, NotFinite, Sample};
pub use dims::Dims;
pub use pairing::PairedBy;
pub use picture::Picture;
pub use saved::SavedOutput;
pub use side::{Moment, Side};
pub use source::{Source, changed, windows};
pub(crate) use tensors::Layout;
#[cfg(test)]
pub(crate) use tensors::{Piece, Reference};
pub use tensors::{Tensor, tensors, why_absent};

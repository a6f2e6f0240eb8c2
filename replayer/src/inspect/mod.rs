//! Reads a capture's memory without a GPU.

mod density;

pub use density::Density;

//! The `.krec` bundle: a recording directory in a zip file, which is read in place.

mod reader;
mod writer;

pub(crate) use reader::Bundle;
pub use reader::is_bundle;
pub use writer::BundleWriter;

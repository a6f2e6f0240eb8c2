//! What a krec capture is: a [`Descriptor`], and the data that it names in a chunk [`store`].
//!
//! [`RecordingWriter`] adds captures to a recording directory; [`find`] and [`Capture::open`] read
//! them back. Nothing here touches a GPU. `docs/format.md` describes the files.

#![forbid(unsafe_code)]

mod descriptor;
mod error;
mod name;
mod reader;
pub mod store;
mod units;
mod validate;
mod writer;

pub use descriptor::*;
pub use error::{Error, Result};
pub use name::{demangle, printable};
pub use reader::{Capture, find};
pub use units::{Address, BufferId, Dim3, Range, Size};
pub use writer::RecordingWriter;

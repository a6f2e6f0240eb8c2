//! Device memory, and host memory that the device can reach.

mod heap;
mod host;
mod physical;
mod ranges;
mod space;
mod transfer;
mod vmm;

pub use heap::{Heap, Pool, Request};
pub use physical::{Physical, free_bytes, junk};
pub use space::{Allocation, Kind, Space, View};
pub use transfer::{Fill, Place, Transfer};
pub use vmm::{Location, Properties, Vmm};

//! Buffers, and the page tables through which devices reach them.

mod buffer;
mod pool;
mod segment;
mod space;
mod view;

use krec_sim_gfx::Apertures;
use parking_lot::{FairMutex, Mutex, MutexGuard};

pub use buffer::Buffer;
pub use pool::Pool;
pub use segment::Segment;
pub use space::{Rights, Space};
pub use view::View;

pub const PAGE: u64 = 4096;

/// The end of the addresses that can be mapped.
pub const ADDRESS_END: u64 = 1 << 47;

/// As Linux's `kfd_flat_memory.c` places them for gfx9.
pub const APERTURES: Apertures = Apertures { shared: 1 << 48, private: 2 << 48 };

static SPACE: Mutex<Space> = Mutex::new(Space::new());

/// Held by a [`View`], for one short slice of a device's work.
static TRANSLATIONS: FairMutex<()> = FairMutex::new(());

pub fn space() -> MutexGuard<'static, Space> {
    SPACE.lock()
}

/// Takes memory away from the devices between two slices, as if their TLBs were flushed. This does
/// not wait for any kernel to end: one that still uses the memory faults.
pub fn revoke<T>(change: impl FnOnce(&mut Space) -> T) -> T {
    let _flushed = TRANSLATIONS.lock();
    change(&mut space())
}

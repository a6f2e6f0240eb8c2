//! Memory as one device sees it during one slice of work.

use std::sync::atomic::AtomicU64;

use krec_sim_gfx::{Access, Cause, Memory, Region};
use parking_lot::FairMutexGuard;

use super::{TRANSLATIONS, space};
use crate::event;
use crate::topology::Device;

pub struct View {
    device: Device,
    _translations: FairMutexGuard<'static, ()>,
}

impl View {
    pub fn new(device: Device) -> Self {
        Self { device, _translations: TRANSLATIONS.lock() }
    }

    /// An aligned word, which the host may be using too.
    pub fn word(&self, address: u64, access: Access) -> Result<&AtomicU64, Cause> {
        if !address.is_multiple_of(8) {
            return Err(Cause::Misaligned(address));
        }
        let region = space().translate(self.device, address, access);
        let region = region.ok_or(Cause::BadAddress { address, access })?;
        // SAFETY: a region is whole pages, which stay as long as this view does.
        Ok(unsafe {
            AtomicU64::from_ptr(region.host.add((address - region.start) as usize).cast())
        })
    }
}

// SAFETY: mappings are removed only by `revoke`, which waits for the view to end. They start on a
// page, on the device and on the host.
unsafe impl Memory for View {
    fn region(&mut self, address: u64, access: Access) -> Option<Region> {
        space().translate(self.device, address, access)
    }

    fn interrupt(&mut self, id: u32) -> bool {
        event::interrupt(id);
        true
    }
}

//! The limits on device memory and on pinned host memory.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::Result;
use crate::config::{CONFIG, MAX_DEVICES};
use crate::process::PEAK_DEVICE_BYTES;
use crate::topology::Device;

static ON_HOST: AtomicU64 = AtomicU64::new(0);
static ON_DEVICE: [AtomicU64; MAX_DEVICES] = [const { AtomicU64::new(0) }; MAX_DEVICES];

#[derive(Clone, Copy, Debug)]
pub enum Pool {
    Host,
    Device(Device),
}

/// Bytes that count against a pool until this is dropped.
pub struct Charge(Pool, u64);

impl Pool {
    fn used_and_limit(self) -> (&'static AtomicU64, u64) {
        match self {
            Self::Host => (&ON_HOST, CONFIG.host_memory),
            Self::Device(device) => (&ON_DEVICE[device.index()], CONFIG.memory),
        }
    }

    pub fn available(self) -> u64 {
        let (used, limit) = self.used_and_limit();
        limit - used.load(Relaxed)
    }

    pub fn charge(self, size: u64) -> Result<Charge> {
        let (used, limit) = self.used_and_limit();
        used.fetch_update(Relaxed, Relaxed, |used| (size <= limit - used).then(|| used + size))
            .map_err(|used| {
                refusal!(ENOMEM, "{size} bytes wanted, {} free on {self:?}", limit - used)
            })?;
        PEAK_DEVICE_BYTES.fetch_max(ON_DEVICE.iter().map(|used| used.load(Relaxed)).sum(), Relaxed);
        Ok(Charge(self, size))
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.0.used_and_limit().0.fetch_sub(self.1, Relaxed);
    }
}

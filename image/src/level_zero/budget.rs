//! Bounds the work that an image can ask for.
//!
//! A few bytes can name a long string a million times, or nest constants that double at each
//! level. Whatever can outgrow the image is paid for from a budget that is linear in its size.

use crate::{Error, Result};

/// What one step of a walk costs, so that time and memory share a budget.
const STEP: usize = 32;

/// The bytes that reading may still produce.
pub(super) struct Budget(usize);

impl Budget {
    pub(super) fn for_image(image: &[u8]) -> Self {
        Self(image.len().saturating_mul(32).saturating_add(32 << 20))
    }

    /// Pays for so many steps of a walk, or for so many small records.
    pub(super) fn steps(&mut self, count: usize) -> Result<()> {
        self.spend(count.saturating_mul(STEP))
    }

    /// A copy of `name`, paid for.
    pub(super) fn copy(&mut self, name: &str) -> Result<String> {
        self.spend(name.len() + STEP)?;
        Ok(name.into())
    }

    /// Pays for bytes that are scanned or kept.
    pub(super) fn spend(&mut self, bytes: usize) -> Result<()> {
        let what = "one that describes far more than its size allows";
        self.0 =
            self.0.checked_sub(bytes).ok_or_else(|| Error::Unsupported { what: what.into() })?;
        Ok(())
    }
}

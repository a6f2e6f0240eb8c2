//! A program image that the application has loaded, kept until a capture needs it.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use krec_capture::Attribute;
use krec_capture::store::Hash;
use krec_device::Device;
use krec_image::Contents;
use parking_lot::Mutex;

use super::backend::Failure;
use crate::objects::{Object, read_only_owner};

pub struct Image {
    /// Tells this load from every other, of the same bytes too.
    pub serial: u64,
    pub options: Vec<Attribute>,
    parts: Vec<Part>,
    identity: OnceLock<Option<Hash>>,
    /// What it holds, for each architecture that has asked.
    contents: Mutex<HashMap<String, Arc<Contents>>>,
}

/// The bytes of an image. Libraries hold hundreds of MiB of them and few are ever captured, so
/// those that will stay where they are are not copied.
pub enum Part {
    Copied(Arc<[u8]>),
    /// The application has promised to keep them while the image is loaded.
    Preserved(*const [u8]),
    /// They lie in a read-only part of a program or library, and last until that is unloaded.
    ReadOnly(*const [u8], Object),
}

// SAFETY: the bytes that a part points to are never written.
unsafe impl Send for Part {}
// SAFETY: as above.
unsafe impl Sync for Part {}

impl Part {
    /// Copies `bytes` unless they lie in a read-only part of a program or library.
    pub fn borrow_or_copy(bytes: &[u8]) -> Self {
        match read_only_owner(bytes) {
            Some(owner) => Self::ReadOnly(bytes, owner),
            None => Self::Copied(bytes.into()),
        }
    }

    fn bytes(&self) -> Option<&[u8]> {
        match self {
            Self::Copied(bytes) => Some(bytes),
            Self::ReadOnly(bytes, owner) if read_only_owner(*bytes).as_ref() != Some(owner) => None,
            // SAFETY: an image is read only during a launch from it, so it is still loaded.
            Self::Preserved(bytes) | Self::ReadOnly(bytes, _) => Some(unsafe { &**bytes }),
        }
    }
}

impl Image {
    pub fn new(parts: Vec<Part>, options: Vec<Attribute>) -> Self {
        static LOADS: AtomicU64 = AtomicU64::new(0);
        let (identity, contents) = Default::default();
        Self { serial: LOADS.fetch_add(1, Relaxed), options, parts, identity, contents }
    }

    pub fn parts(&self) -> Result<Vec<&[u8]>, Failure> {
        let gone = || Failure::Other("the library that held its image has been unloaded".into());
        self.parts.iter().map(|part| part.bytes().ok_or_else(gone)).collect()
    }

    /// As much of it as a replay on `device` needs.
    pub fn needed_parts(&self, device: &dyn Device) -> Result<Vec<Cow<'_, [u8]>>, Failure> {
        self.parts()?.into_iter().map(|part| Ok(device.select(part)?)).collect()
    }

    /// The same for two loads of the same code with the same options.
    pub fn identity(&self) -> Option<Hash> {
        if self.identity.get().is_none() {
            // Not inside the cell's lock: finding the parts calls the loader.
            let identity = self.parts().ok().map(|parts| {
                let hashes: Vec<_> = parts.into_iter().map(Hash::of).collect();
                Hash::of(format!("{hashes:?} {:?}", self.options).as_bytes())
            });
            let _ = self.identity.set(identity);
        }
        self.identity.get().copied().flatten()
    }

    pub fn contents(&self, device: &dyn Device) -> Result<Arc<Contents>, Failure> {
        let architecture = &device.info().architecture;
        if let Some(contents) = self.contents.lock().get(architecture) {
            return Ok(contents.clone());
        }
        let contents = Arc::new(device.inspect(&self.parts()?)?);
        self.contents.lock().insert(architecture.clone(), contents.clone());
        Ok(contents)
    }
}

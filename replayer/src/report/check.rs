//! Reads every chunk that captures name, which checks it against its hash.

use std::collections::HashSet;

use krec_capture::Capture;
use krec_capture::store::{CHUNK_SIZE, Hash};

use super::Stores;
use crate::Result;
use crate::progress::Progress;

/// Checks captures one after another, and reads what they share once.
pub struct Checker<'a> {
    stores: Stores<'a>,
    /// The chunks of the open pack that are whole, each with its length.
    whole: HashSet<(Hash, usize)>,
    progress: Progress,
}

impl<'a> Checker<'a> {
    /// For these captures.
    pub fn new(captures: &[Capture]) -> Self {
        let blobs = captures.iter().flat_map(|capture| capture.descriptor.blobs());
        let progress = Progress::bytes("checking", blobs.map(|blob| blob.size).sum());
        Self { stores: Stores::default(), whole: HashSet::new(), progress }
    }

    /// Fails at the first damage to the capture's image, memory or right answers.
    pub fn check(&mut self, capture: &'a Capture) -> Result<()> {
        let (store, is_new) = self.stores.open(capture)?;
        if is_new {
            self.whole.clear();
        }
        for blob in capture.descriptor.blobs() {
            let mut reader = store.open_blob(blob)?;
            for index in 0..reader.hashes().len() {
                let length = CHUNK_SIZE.min(blob.size.as_usize() - index * CHUNK_SIZE);
                let chunk = (reader.hashes()[index], length);
                if chunk.0 != Hash::ZEROS && !self.whole.contains(&chunk) {
                    reader.chunk(index)?;
                    self.whole.insert(chunk);
                }
                self.progress.advance(length as u64);
            }
        }
        Ok(())
    }
}

//! The near end's data: what a request names, read by hash when the far end asks for it.

use std::mem::take;
use std::path::{Path, PathBuf};

use krec_capture::Capture;
use krec_capture::store::{Blob, FileBlob, Hash, StoreReader};

use super::wire::{Input, Task};
use crate::{Code, Options, Result};

#[derive(Default)]
pub struct Offer {
    stores: Vec<StoreReader>,
    files: Vec<FileBlob>,
}

/// The images and the other files that a request reads beside its capture, in the order of
/// [`Task::inputs`].
pub fn files<'a>(
    options: &'a mut Options,
    images: &'a mut [Option<Code>],
) -> (impl Iterator<Item = &'a mut Code>, impl Iterator<Item = &'a mut PathBuf>) {
    let images = options.image.iter_mut().chain(images.iter_mut().flatten());
    (images, options.expect.iter_mut().map(|answer| &mut answer.file))
}

impl Offer {
    /// Takes the files out of `options` and `images`, leaving their paths empty.
    pub fn new(
        capture: &Capture,
        options: &mut Options,
        images: &mut [Option<Code>],
    ) -> Result<(Self, Box<Task>)> {
        let mut offer = Self::default();
        let blobs = capture.descriptor.blobs().collect();
        let mut inputs = vec![offer.capture(&capture.path, capture, blobs)?];
        let (images, answers) = files(options, images);
        for code in images {
            let (capture, path) = (code.capture()?, take(&mut code.file));
            inputs.push(match capture {
                Some(it) => offer.capture(&path, &it, it.descriptor.image.parts.clone())?,
                None => offer.file(&path)?,
            });
        }
        for path in answers {
            inputs.push(offer.file(&take(path))?);
        }
        Ok((offer, Box::new(Task { inputs, options: options.clone() })))
    }

    fn capture(&mut self, path: &Path, capture: &Capture, blobs: Vec<Blob>) -> Result<Input> {
        self.stores.push(capture.store()?);
        let descriptor = Some(capture.descriptor.clone());
        Ok(Input { name: path.to_string_lossy().into(), descriptor, blobs })
    }

    fn file(&mut self, path: &Path) -> Result<Input> {
        let file = FileBlob::open(path)?;
        let blobs = vec![file.blob()];
        self.files.push(file);
        Ok(Input { name: path.to_string_lossy().into(), descriptor: None, blobs })
    }

    /// Fills `chunk`. `None` if nothing was offered.
    pub fn read(&self, hash: Hash, chunk: &mut [u8]) -> Option<krec_capture::Result<()>> {
        if let Some(file) = self.files.iter().find(|file| file.has(hash)) {
            return Some(file.read_chunk(hash, chunk));
        }
        // If none has it, the capture's own says that it is damaged.
        let store = self.stores.iter().find(|store| store.has(hash)).or(self.stores.first());
        Some(store?.read_chunk(hash, chunk))
    }
}

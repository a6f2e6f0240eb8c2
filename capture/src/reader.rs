//! Finds and opens captures.

use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::store::StoreReader;
use crate::validate::validate;
use crate::{Descriptor, Error, FORMAT_VERSION, Result};

/// The descriptors that `path` stands for: itself, or those at the top of a recording directory.
pub fn find(path: &Path) -> Result<Vec<PathBuf>> {
    let failed = Error::io("read", path);
    if !fs::metadata(path).map_err(&failed)?.is_dir() {
        return Ok(vec![path.into()]);
    }
    let mut found = Vec::new();
    for entry in fs::read_dir(path).map_err(&failed)? {
        let path = entry.map_err(&failed)?.path();
        if path.extension().is_some_and(|extension| extension == "json") {
            found.push(path);
        }
    }
    found.sort();
    Ok(found)
}

/// A capture on disk.
#[derive(Clone, Debug)]
pub struct Capture {
    /// The descriptor's file.
    pub path: PathBuf,
    /// What that file says.
    pub descriptor: Descriptor,
}

impl Capture {
    /// Reads and checks the descriptor at `path`. Its data is checked as it is read.
    pub fn open(path: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            format: Option<u64>,
        }

        let file = fs::read(path).map_err(Error::io("read", path))?;
        let text = file.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&file);
        if text.trim_ascii_start().first().is_some_and(|&first| first != b'{') {
            return Err(Error::NotACapture(path.into()));
        }
        let damaged = |problem| Error::damaged(path, problem);
        // The version is read alone, as a newer format need not parse as this one.
        match serde_json::from_slice::<Versioned>(text).map_err(damaged)?.format {
            None | Some(0) => return Err(Error::NotACapture(path.into())),
            Some(version) if version > FORMAT_VERSION.into() => {
                return Err(Error::NewerFormat { path: path.into(), version });
            }
            Some(_) => {}
        }
        let descriptor = serde_json::from_slice(text).map_err(damaged)?;
        validate(&descriptor).map_err(|problem| Error::damaged(path, problem))?;
        Ok(Self { path: path.into(), descriptor })
    }

    /// Opens the pack that holds the capture's image and memory.
    pub fn store(&self) -> Result<StoreReader> {
        // A link to a descriptor has its pack beside the real file.
        let real = fs::canonicalize(&self.path).map_err(Error::io("read", &self.path))?;
        StoreReader::open(real.parent().unwrap_or(&real), &self.descriptor.pack)
    }
}

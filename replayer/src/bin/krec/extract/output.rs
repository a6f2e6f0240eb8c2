//! Where extracted bytes go: a private file that appears whole, or a stream.

use std::fs::{self, File};
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use krec_capture::Error;
use krec_capture::store::Hash;
use tempfile::NamedTempFile;

use crate::exit::Failure;
use crate::spare::{folder_of, real};

/// How the name of a file or folder starts until it is whole. A kill leaves it, so it is not hidden.
pub const PARTIAL: &str = "krec-partial-";

pub struct Output {
    path: PathBuf,
    to: Destination,
}

enum Destination {
    /// With the bytes so far. Zeros stay holes.
    File(NamedTempFile, u64),
    /// Stdout, a pipe or a device.
    Stream(File),
    /// A stream whose reader has seen enough, as `head` does.
    Closed,
}

impl Output {
    pub fn create(path: &Path) -> Result<Self, Failure> {
        let failed = Error::io("write", path);
        let stream = if path == Path::new("-") || path == Path::new("/dev/stdout") {
            io::stdout().as_fd().try_clone_to_owned().map(File::from)
        } else if fs::metadata(path).is_ok_and(|found| !found.is_file()) {
            File::options().write(true).open(path)
        } else {
            let file = tempfile::Builder::new().prefix(PARTIAL).tempfile_in(folder_of(&real(path)));
            // The error would name the temporary file, which the user never asked for.
            let file = file.map_err(|error| failed(error.kind().into()))?;
            return Ok(Self { path: path.into(), to: Destination::File(file, 0) });
        };
        let stream = stream.map_err(failed)?;
        if stream.is_terminal() {
            return Err(Failure::usage(
                "binary data would garble the terminal; redirect it, or name a file",
            ));
        }
        Ok(Self { path: path.into(), to: Destination::Stream(stream) })
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<(), Failure> {
        let written = match &mut self.to {
            Destination::File(file, size) => {
                let offset = std::mem::replace(size, *size + bytes.len() as u64);
                let is_zeros = Hash::of(bytes) == Hash::ZEROS;
                if is_zeros { Ok(()) } else { file.as_file().write_all_at(bytes, offset) }
            }
            Destination::Stream(stream) => stream.write_all(bytes),
            Destination::Closed => Ok(()),
        };
        match written {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => self.to = Destination::Closed,
            written => written.map_err(Error::io("write", &self.path))?,
        }
        Ok(())
    }

    pub fn write_zeros(&mut self, count: usize) -> Result<(), Failure> {
        let Destination::File(_, size) = &mut self.to else { return self.write(&vec![0; count]) };
        *size += count as u64;
        Ok(())
    }

    /// Whether more bytes would reach anyone.
    pub fn is_read(&self) -> bool {
        !matches!(self.to, Destination::Closed)
    }

    /// Gives the file its name. Without this, nothing is left.
    pub fn finish(self) -> Result<(), Failure> {
        if let Destination::File(file, size) = self.to {
            let failed = Error::io("write", &self.path);
            file.as_file().set_len(size).map_err(&failed)?;
            file.persist(real(&self.path)).map_err(|error| failed(error.error))?;
        }
        Ok(())
    }
}

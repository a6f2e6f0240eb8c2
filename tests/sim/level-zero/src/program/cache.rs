//! Keeps built programs in `SIM_CACHE`.

use std::arch::x86_64::__cpuid_count;
use std::fs;
use std::hash::Hash;
use std::io::{self, Write};
use std::path::PathBuf;

use tempfile::NamedTempFile;
use xxhash_rust::xxh3::{Xxh3, xxh3_128};

use super::{Image, opencl, runtime};
use crate::config::CONFIG;

/// A file that holds a program's binary, and then the hash of that.
pub struct Entry(PathBuf);

impl Entry {
    pub fn new(images: &[&Image]) -> Option<Self> {
        let folder = CONFIG.cache.as_ref()?;
        let compiler = runtime::folder().join("libintelocl.so").canonicalize().ok()?;
        let file = compiler.metadata().ok()?;
        let mut key = Xxh3::new();
        (compiler, file.len(), file.modified().ok()?, processor(), opencl::OPTIONS).hash(&mut key);
        for image in images {
            (&image.spirv, &image.constants).hash(&mut key);
        }
        Some(Self(folder.join(format!("{:032x}", key.digest128()))))
    }

    pub fn read(&self) -> Option<Vec<u8>> {
        let contents = fs::read(&self.0).ok()?;
        let (binary, hash) = contents.split_last_chunk()?;
        (xxh3_128(binary).to_le_bytes() == *hash).then(|| binary.to_vec())
    }

    pub fn write(&self, binary: &[u8]) -> io::Result<()> {
        let contents = [binary, &xxh3_128(binary).to_le_bytes()].concat();
        let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: `limit` is writable.
        unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
        // Writing beyond the limit would kill the process with SIGXFSZ.
        if contents.len() as u64 > limit.rlim_cur {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let folder = self.0.parent().ok_or(io::ErrorKind::NotFound)?;
        fs::create_dir_all(folder)?;
        let mut file = NamedTempFile::new_in(folder)?;
        file.write_all(&contents)?;
        file.persist(&self.0)?;
        Ok(())
    }
}

/// The model and the features of the processor, for which the runtime compiles.
#[allow(unused_unsafe, reason = "older compilers take `cpuid` for unsafe")]
fn processor() -> [u32; 5] {
    // SAFETY: every x86-64 processor has the instruction.
    let [basic, extended] = [1, 7].map(|leaf| unsafe { __cpuid_count(leaf, 0) });
    [basic.eax, basic.ecx, extended.ebx, extended.ecx, extended.edx]
}

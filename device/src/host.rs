//! What Linux says of this process's libraries and of the kernel's modules.
//!
//! Nothing here calls the loader, so it loads nothing and waits for no constructor.

use std::ffi::OsStr;
use std::fs;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// A part of a file in this process's memory.
pub struct Mapping {
    /// Where it lies.
    pub addresses: Range<usize>,
    /// The file's full path, with no links. If it has been removed or replaced, ` (deleted)`
    /// follows, so the path opens no other file in its place.
    pub path: PathBuf,
}

/// The mappings of files, lowest first.
pub fn mappings() -> Vec<Mapping> {
    let parse = |line: &[u8]| {
        let range = line.split(|&byte| byte == b' ').next()?;
        let (start, end) = str::from_utf8(range).ok()?.split_once('-')?;
        let address = |text| usize::from_str_radix(text, 16).ok();
        let path = OsStr::from_bytes(&line[line.iter().position(|&byte| byte == b'/')?..]);
        Some(Mapping { addresses: address(start)?..address(end)?, path: path.into() })
    };
    let maps = fs::read("/proc/self/maps").unwrap_or_default();
    maps.split(|&byte| byte == b'\n').filter_map(parse).collect()
}

/// The file of the loaded library `name`, such as `libcuda`, or of a copy that a Python wheel has
/// renamed.
pub(crate) fn library(name: &str) -> Option<PathBuf> {
    let is_named = |path: &PathBuf| {
        let file = path.file_name().unwrap_or_default().as_bytes();
        matches!(file.strip_prefix(name.as_bytes()), Some([b'.' | b'-', ..]))
    };
    mappings().into_iter().map(|mapping| mapping.path).find(is_named)
}

/// The version that ends a library's name: `575.57.08` of `libcuda.so.575.57.08`.
pub(crate) fn version_in(path: &Path) -> Option<&str> {
    let (_, rest) = path.file_name()?.to_str()?.split_once(".so.")?;
    rest.split(' ').next().filter(|it| it.starts_with(|c: char| c.is_ascii_digit()))
}

/// The release of the loaded library `name`, if its file is named for more than its soname.
pub(crate) fn release_of(name: &str) -> Option<String> {
    version_in(&library(name)?).filter(|version| version.contains('.')).map(Into::into)
}

/// A loaded kernel module, with its own version, or the kernel's if it came with that.
pub(crate) fn module(name: &str) -> Option<String> {
    let folder = Path::new("/sys/module").join(name);
    let read = |path: &Path| fs::read_to_string(path).ok().map(|text| text.trim().to_owned());
    let kernels = || Some(format!("of Linux {}", read("/proc/sys/kernel/osrelease".as_ref())?));
    folder.exists().then(|| read(&folder.join("version")).or_else(kernels))?
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_librarys_version_is_the_end_of_its_name() {
        let version = |path: &'static str| version_in(path.as_ref());
        assert_eq!(version("/usr/lib/libcuda.so.575.57.08"), Some("575.57.08"));
        assert_eq!(version("/usr/lib/libcuda.so.575.57.08 (deleted)"), Some("575.57.08"));
        assert_eq!(version("/a.so.1/libcudart-d0da41ae.so.11.0"), Some("11.0"));
        assert_eq!(version("/a.so.1/libcuda.so"), None);
    }

    #[test]
    fn a_library_is_found_by_its_whole_name() {
        assert!(library("libc").is_some_and(|path| path.is_file()));
        assert_eq!(library("li"), None);
    }
}

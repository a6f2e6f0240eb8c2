//! Runs the compilers. Each function gives `None` when its tool is not installed.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use krec_test_tools::tool;

use crate::common::output;

pub fn source(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/hip/sources").join(name)
}

/// A program of the `rocm5` tool.
pub fn rocm(program: &str, flags: &str) -> Option<Command> {
    let mut command = krec_test_tools::rocm(program)?;
    command.args(flags.split_whitespace());
    Some(command)
}

/// What hipcc makes of `sample.hip`.
pub fn hipcc(flags: &str) -> Option<Vec<u8>> {
    Some(output(rocm("hipcc", flags)?.arg("-O2").arg(source("sample.hip")), None))
}

/// The sample as a bare code object for gfx90a, compiled once.
pub fn sample_code() -> Option<&'static [u8]> {
    static CODE: OnceLock<Option<Vec<u8>>> = OnceLock::new();
    CODE.get_or_init(|| hipcc("--genco --no-gpu-bundle-output --offload-arch=gfx90a")).as_deref()
}

/// What clang makes of `fixed.cl`, which takes a moment where hipcc takes a second.
pub fn opencl(flags: &str) -> Option<Vec<u8>> {
    let mut clang = rocm("clang-15", "-target amdgcn-amd-amdhsa -nogpulib -O2")?;
    Some(output(clang.args(flags.split_whitespace()).arg(source("fixed.cl")), None))
}

pub fn bundler(flags: &str) -> Option<Command> {
    let mut command = Command::new(tool("llvm")?.join("usr/lib/llvm-19/bin/clang-offload-bundler"));
    command.arg("--type=o").args(flags.split_whitespace());
    Some(command)
}

/// A bundle from LLVM 19, of an empty entry for the host and this code for each target.
pub fn bundle(flags: &str, entries: &[(&str, &[u8])]) -> Option<Vec<u8>> {
    let (mut command, folder) = (bundler(flags)?, tempfile::tempdir().unwrap());
    command.args(["--targets=host-x86_64-unknown-linux-gnu", "--input=/dev/null"]);
    for (target, code) in entries {
        fs::write(folder.path().join(target), code).unwrap();
        command.arg(format!("--targets=hipv4-amdgcn-amd-amdhsa--{target}"));
        command.arg(format!("--input={target}"));
    }
    let result = command.arg("--output=bundle").current_dir(&folder).output().unwrap();
    assert!(result.status.success(), "{command:?}: {}", String::from_utf8_lossy(&result.stderr));
    Some(fs::read(folder.path().join("bundle")).unwrap())
}

/// The sample in a compressed bundle of each version and method.
///
/// The bundler writes version 2 with zstd. The others are made from that.
pub fn compressed_bundles() -> Option<Vec<(u16, Vec<u8>)>> {
    let real = bundle("--compress", &[("gfx90a", sample_code()?)])?;
    assert_eq!(real[..8], *b"CCOB\x02\0\x01\0");
    let (hash, zstd) = real[16..].split_at(8);
    let plain = zstd::decode_all(zstd).unwrap();
    let mut zlib = Vec::new();
    flate2::read::ZlibEncoder::new(&plain[..], Default::default()).read_to_end(&mut zlib).unwrap();

    let mut bundles = Vec::new();
    for (method, stream) in [(0_u16, &zlib[..]), (1, zstd)] {
        let (total, plain) = (stream.len() as u32, plain.len() as u32);
        let sizes = [vec![plain], vec![total + 24, plain], vec![total + 32, 0, plain, 0]];
        for (version, sizes) in (1_u16..).zip(sizes) {
            let sizes: Vec<_> = sizes.into_iter().flat_map(u32::to_le_bytes).collect();
            let parts =
                [b"CCOB", &version.to_le_bytes()[..], &method.to_le_bytes(), &sizes, hash, stream];
            bundles.push((version, parts.concat()));
        }
    }
    assert!(bundles.contains(&(2, real)));
    Some(bundles)
}

//! Runs the compilers. Each function gives `None` when its tool is not installed.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use krec_test_tools::tool;

use crate::common::output;

pub fn source(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cuda/sources").join(name)
}

fn nvcc_command(flags: &str) -> Option<Command> {
    let cuda = tool("cuda13")?.join("cuda");
    let mut command = Command::new(cuda.join("bin/nvcc"));
    command.args(flags.split_whitespace()).arg("-L").arg(cuda.join("lib"));
    Some(command)
}

pub fn nvcc(flags: &str, sources: &[&str]) -> Option<Vec<u8>> {
    Some(output(nvcc_command(flags)?.args(sources.iter().map(|name| source(name))), None))
}

/// `sample.cu` as PTX for SM 80, compiled once.
pub fn sample_ptx() -> Option<&'static [u8]> {
    static PTX: OnceLock<Option<Vec<u8>>> = OnceLock::new();
    PTX.get_or_init(|| nvcc("-ptx -arch=sm_80 -lineinfo", &["sample.cu"])).as_deref()
}

/// A cubin from CUDA 13's assembler.
pub fn ptxas(flags: &str, ptx: &[u8]) -> Option<Vec<u8>> {
    Some(assemble(&tool("cuda13")?.join("cuda"), flags, ptx))
}

/// A cubin from CUDA 12's assembler, which is told that the PTX is of its own version.
pub fn ptxas12(flags: &str, ptx: &[u8]) -> Option<Vec<u8>> {
    let ptx = str::from_utf8(ptx).unwrap().replace(".version 9.0", ".version 8.8");
    Some(assemble(&tool("cuda12")?, flags, ptx.as_bytes()))
}

fn assemble(cuda: &Path, flags: &str, ptx: &[u8]) -> Vec<u8> {
    let mut command = Command::new(cuda.join("bin/ptxas"));
    output(command.args(flags.split_whitespace()), Some(("input.ptx", ptx)))
}

/// A fatbin that nvcc builds from `ptx`, with code for each of `targets` (`sm_90a`, `compute_80`).
pub fn fatbin(flags: &str, targets: &[&str], ptx: &[u8]) -> Option<Vec<u8>> {
    let mut command = nvcc_command(flags)?;
    for target in targets {
        let (_, number) = target.split_once('_').unwrap();
        command.arg(format!("-gencode=arch=compute_{number},code={target}"));
    }
    Some(output(command.arg("-fatbin"), Some(("input.ptx", ptx))))
}

/// The sample as a fatbin of a cubin and PTX, both compressed in this mode.
pub fn sample_fatbin(mode: &str) -> Option<Vec<u8>> {
    let all = if mode == "none" { "" } else { "-Xfatbin=-compress-all" };
    fatbin(&format!("--compress-mode={mode} {all}"), &["sm_80", "compute_80"], sample_ptx()?)
}

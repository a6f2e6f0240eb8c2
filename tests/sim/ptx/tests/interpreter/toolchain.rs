//! Runs the real compilers on the sources in `kernels`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use krec_test_tools::tool;
use object::{Object, ObjectSection};

pub fn source(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/interpreter/kernels").join(name)
}

/// The standard output of a command that must succeed.
pub fn output(command: &mut Command) -> Vec<u8> {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

/// The file that a compiler writes to its `-o`.
pub fn product(command: &mut Command) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("product");
    output(command.arg("-o").arg(&path));
    fs::read(path).unwrap()
}

pub fn nvcc(name: &str, flags: &[&str]) -> Option<String> {
    let mut command = Command::new(tool("cuda13")?.join("cuda/bin/nvcc"));
    command.args(["-ptx", "-arch=sm_80", "-Werror=all-warnings"]).args(flags).arg(source(name));
    Some(String::from_utf8(product(&mut command)).unwrap())
}

/// The PTX modules in the cubin of an OpenMP program, among them LLVM's device runtime.
pub fn openmp(name: &str, optimisation: &str) -> Option<Vec<String>> {
    let (llvm, cuda) = (tool("llvm")?.join("usr/lib/llvm-19"), tool("cuda12")?);
    let library = llvm.join("lib");
    let program = product(
        Command::new(llvm.join("bin/clang"))
            .args([optimisation, "-gline-tables-only", "-fopenmp", "--offload-arch=sm_80"])
            .args(["-Wall", "-Wextra", "-Werror", "-Wno-unknown-cuda-version", "-shared", "-fPIC"])
            .arg(format!("--cuda-path={}", cuda.display()))
            .arg(format!("--libomptarget-nvptx-bc-path={}", library.display()))
            .arg(format!("-L{}", library.display()))
            .arg(source(name)),
    );
    const EM_CUDA: u8 = 190;
    let start = program.windows(20).position(|h| h.starts_with(b"\x7fELF") && h[18] == EM_CUDA);
    let aligned = program[start.expect("the program holds a cubin")..].to_vec();
    let cubin = object::File::parse(&aligned[..]).unwrap();
    let sections = cubin.sections().filter(|s| s.name().unwrap().starts_with(".nv_debug_ptx_txt"));
    Some(sections.map(|s| str::from_utf8(s.data().unwrap()).unwrap().replace('\0', "\n")).collect())
}

/// Asserts that NVIDIA's assembler takes `ptx` for sm_80.
pub fn assert_assembles(ptx: &str) {
    let Some(cuda) = tool("cuda13") else { return };
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, ptx).unwrap();
    let mut ptxas = Command::new(cuda.join("cuda/bin/ptxas"));
    assert!(product(ptxas.arg("-arch=sm_80").arg(file.path())).starts_with(b"\x7fELF"));
}

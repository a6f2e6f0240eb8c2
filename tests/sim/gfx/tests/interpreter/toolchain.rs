//! Runs hipcc and LLVM's tools. Each function gives `None`, loudly, if they are not installed.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

pub use krec_test_tools::rocm;

pub fn source(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/interpreter/kernels").join(name)
}

/// What `command` prints when it is given `input`.
pub fn filter(command: &mut Command, input: &[u8]) -> Vec<u8> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, input).unwrap();
    let output = command.stdin(File::open(&file).unwrap()).output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

/// A code object from a file in `kernels/`.
pub fn compile(name: &str, flags: &str) -> Option<Vec<u8>> {
    let mut hipcc = rocm("hipcc")?;
    hipcc.args(["--genco", "--no-gpu-bundle-output", "--offload-arch=gfx90a", "-std=c++17"]);
    hipcc.args(flags.split_whitespace()).arg(source(name));
    let object = tempfile::NamedTempFile::new().unwrap();
    filter(hipcc.arg("-o").arg(object.path()), &[]);
    Some(fs::read(object).unwrap())
}

/// A code object with a kernel `k0`, `k1`... for each body, whose lines end at `;`.
///
/// A kernel has 16 vector and 8 accumulation registers, 64 bytes of LDS and 16 of scratch. It
/// starts with the scratch resource in s[0:3], its first argument in s[4:5], the flat scratch
/// address in s[6:7] and its group's index in s8.
pub fn assemble<'a>(bodies: impl IntoIterator<Item = &'a str>) -> Option<Vec<u8>> {
    let kernel = |(index, body): (usize, &str)| {
        let body = body.replace(';', "\n");
        format!(
            ".text\n.p2align 8\n.globl k{index}\n.protected k{index}\nk{index}:
            s_load_dwordx2 s[4:5], s[4:5], 0\n{body}\ns_endpgm
            .rodata\n.p2align 6\n.amdhsa_kernel k{index}
            .amdhsa_user_sgpr_private_segment_buffer 1\n.amdhsa_user_sgpr_kernarg_segment_ptr 1
            .amdhsa_user_sgpr_flat_scratch_init 1\n.amdhsa_float_denorm_mode_32 3
            .amdhsa_group_segment_fixed_size 64\n.amdhsa_private_segment_fixed_size 16
            .amdhsa_next_free_vgpr 24\n.amdhsa_accum_offset 16\n.amdhsa_next_free_sgpr 32
            .end_amdhsa_kernel\n"
        )
    };
    let text: String = bodies.into_iter().enumerate().map(kernel).collect();
    let flags = ["-triple=amdgcn-amd-amdhsa", "-mcpu=gfx90a", "-filetype=obj"];
    let object = filter(rocm("llvm-mc-15")?.args(flags), text.as_bytes());
    Some(filter(rocm("ld.lld-15")?.args(["-shared", "/dev/stdin", "-o", "-"]), &object))
}

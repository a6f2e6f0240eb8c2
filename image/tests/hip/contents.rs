//! Kernels and globals: what the source says, and the same from every form of it.

use std::process::Command;

use krec_image::{Contents, Kernel, hip};
use krec_test_tools::tool;
use object::{Object, ObjectSymbol};

use crate::build::{hipcc, opencl, rocm, sample_code, source};
use crate::common::{global, kernel, output, sorted};

/// What `sample.hip` declares, with the addresses that `code` gives it.
fn sample(code: &[u8]) -> Contents {
    let links = [(8, "zeroed", 40), (16, "_ZL8shadowed", 4), (24, "_Z5twicei", 0)];
    let mut globals = vec![
        global(".str", 8, &[]),
        global("_ZL6hidden", 12, &[]),
        global("_ZL6primes", 32, &[]),
        global("_ZL8shadowed", 12, &[]),
        global("counter", 4, &[]),
        global("links", 32, &links),
        global("text", 8, &[(0, ".str", 0)]),
        global("weights", 16, &[]),
        global("zeroed", 800, &[]),
    ];
    let file = object::File::parse(code).unwrap();
    for global in &mut globals {
        global.link_address = Some(file.symbol_by_name(&global.name).unwrap().address());
    }
    let kernels = vec![
        kernel("_Z4fillIfEvPT_S0_", &[(0, 8), (8, 4)], Some(1024)),
        kernel("empty", &[], Some(1024)),
        kernel("mixed", &[(0, 1), (8, 16), (24, 2), (32, 8)], Some(128)),
    ];
    Contents { kernels, globals }
}

#[test]
fn each_version_of_code_object_gives_what_the_source_declares() {
    for version in 3..=5 {
        let flags = format!("--genco --offload-arch=gfx90a -mcode-object-version={version}");
        let Some(bundle) = hipcc(&flags) else { return };
        let code = hip::select(&bundle, "gfx90a:sramecc+:xnack-").unwrap();
        assert_eq!(code[8], version - 2);
        assert_eq!(sorted(hip::read(&code).unwrap()), sample(&code));
    }
}

#[test]
fn a_stripped_code_object_keeps_its_exported_globals_and_their_relocations() {
    let Some(code) = sample_code() else { return };
    let stripped = output(&mut rocm("llvm-strip-15", "").unwrap(), Some(("code", code)));
    let globals = sorted(hip::read(&stripped).unwrap()).globals;
    let names: Vec<_> = globals.iter().map(|global| &global.name).collect();
    assert_eq!(names, ["_ZL8shadowed", "counter", "links", "text", "weights", "zeroed"]);
    let targets = globals.iter().flat_map(|global| &global.relocations).map(|it| &it.target);
    assert_eq!(targets.collect::<Vec<_>>(), ["zeroed", "_ZL8shadowed", ".text", ".rodata"]);
}

#[test]
fn a_required_block_is_read() {
    let Some(code) = opencl("-mcpu=gfx90a") else { return };
    let fixed = Kernel { required_block: Some([8, 4, 2]), ..kernel("fixed", &[(0, 8)], Some(64)) };
    assert_eq!(hip::read(&code).unwrap().kernels, [fixed]);
}

#[test]
fn objects_that_were_linked_together_give_the_kernels_of_both() {
    let Some(first) = opencl("-mcpu=gfx90a -c") else { return };
    assert!(hip::read(&first).unwrap_err().to_string().contains("not linked"));
    let mut clang = rocm("clang-15", "-target amdgcn-amd-amdhsa -nogpulib -mcpu=gfx90a").unwrap();
    let both =
        output(clang.arg("-Dfixed=second").arg(source("fixed.cl")), Some(("first.o", &first)));
    let kernels = sorted(hip::read(&both).unwrap()).kernels;
    assert_eq!(kernels.iter().map(|it| &it.name).collect::<Vec<_>>(), ["fixed", "second"]);
}

#[test]
fn a_code_object_of_version_2_is_refused_by_name() {
    let Some(code) = opencl("-mcpu=gfx900 -mcode-object-version=2") else { return };
    assert!(hip::read(&code).unwrap_err().to_string().contains("version 2"));
}

#[test]
fn a_triton_kernel_has_two_more_pointers_than_its_source_and_no_globals() {
    let Some(triton) = tool("triton") else { return };
    let mut python = Command::new(triton.join("bin/python"));
    let code = output(python.arg(source("add.py")).env("TRITON_CACHE_DIR", "cache"), None);
    assert_eq!(hip::extent(|at, length| &code[at..at + length]), Ok(code.len()));
    let add = kernel("add", &[(0, 8), (8, 4), (16, 8), (24, 8)], Some(128));
    let contents = hip::read(&hip::select(&code, "gfx90a:sramecc+:xnack-").unwrap());
    assert_eq!(contents, Ok(Contents { kernels: vec![add], globals: Vec::new() }));
}

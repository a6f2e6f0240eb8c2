//! Images taken out of whole programs, as their runtimes would hand them to the driver.

use std::process::Command;

use krec_image::cuda::{self, WRAPPER_MAGIC, Wrapper};
use krec_test_tools::tool;
use object::{File, Object, ObjectSection};

use crate::build::{nvcc, source};
use crate::common::output;
use crate::contents::{read_sorted, sample};
use crate::extent::measure;

/// The image at `address` in a program that is not position-independent.
fn image_at<'a>(program: &File<'a>, address: u64) -> &'a [u8] {
    let from = |section: object::Section<'a, '_>| {
        let rest = section.data().unwrap().get(address.checked_sub(section.address())? as usize..);
        rest.filter(|rest| !rest.is_empty())
    };
    let start = program.sections().find_map(from).unwrap();
    &start[..measure(start).unwrap()]
}

/// Runs `main.cu`'s program, which prints the list at `address`.
fn list_when_running(program: &[u8], address: u64) -> Vec<u64> {
    let mut shell = Command::new("sh");
    // A copy runs, since a file that this process wrote may still be open in a forked thread.
    shell.args(["-c", &format!("install $0 copy && ./copy {address} > $2")]);
    let list = String::from_utf8(output(&mut shell, Some(("program", program)))).unwrap();
    list.lines().map(|line| line.parse().unwrap()).collect()
}

fn kernel_names(image: &[u8]) -> Vec<String> {
    read_sorted(image, 80).kernels.into_iter().map(|kernel| kernel.name).collect()
}

#[test]
fn both_wrapper_versions_lead_to_the_code_of_a_linked_program() {
    let flags = "-arch=sm_80 -rdc=true -lineinfo -Xcompiler=-no-pie";
    let Some(file) = nvcc(flags, &["sample.cu", "main.cu"]) else { return };
    let program = File::parse(&file[..]).unwrap();
    let records = program.section_by_name(".nvFatBinSegment").unwrap().data().unwrap();
    let wrappers: Vec<_> =
        records.as_chunks().0.iter().map(|it| Wrapper::parse(it).unwrap()).collect();
    let [linked, first, second] = wrappers[..] else { panic!("{wrappers:?}") };
    assert_eq!([first, second].map(|it| (it.version, it.prelinked)), [(1, 0); 2]);
    assert_eq!(kernel_names(image_at(&program, first.fatbin)), ["big", "empty", "mixed"]);
    assert_eq!(kernel_names(image_at(&program, second.fatbin)), ["caller"]);

    assert_eq!(linked.version, 2);
    assert_eq!(list_when_running(&file, linked.prelinked), [first.fatbin, second.fatbin]);

    let fatbin = image_at(&program, linked.fatbin);
    assert_eq!(kernel_names(fatbin), ["big", "caller", "empty", "mixed"]);
    // A private variable gets a name that is unique among the linked files.
    let mut globals = read_sorted(fatbin, 80).globals;
    assert!(globals.remove(0).name.ends_with("_hidden"));
    let mut expected = sample(true).globals;
    expected.retain(|global| global.name != "hidden");
    assert_eq!(globals, expected);

    let texts = cuda::embedded_ptx(&cuda::select(fatbin, 80).unwrap()).unwrap();
    let names: Vec<_> = texts.iter().map(|text| kernel_names(text.as_bytes())).collect();
    assert_eq!(names, [&["big", "empty", "mixed"][..], &["caller"]]);
}

#[test]
fn a_wrapper_needs_its_magic_number_and_a_known_version() {
    let parse = |magic: u32, version: u32| {
        let bytes = [magic, version, 0x1000, 0, 0x2000, 0].map(u32::to_le_bytes).concat();
        Wrapper::parse(&bytes.try_into().unwrap())
    };
    assert_eq!(parse(WRAPPER_MAGIC, 1), Some(Wrapper { version: 1, fatbin: 0x1000, prelinked: 0 }));
    assert_eq!(parse(WRAPPER_MAGIC, 3), None);
    assert_eq!(parse(WRAPPER_MAGIC + 1, 1), None);
}

#[test]
fn an_openmp_cubin_agrees_with_the_ptx_that_clang_wrote() {
    let (Some(llvm), Some(cuda12)) = (tool("llvm"), tool("cuda12")) else { return };
    let llvm = llvm.join("usr/lib/llvm-19");
    let mut clang = Command::new(llvm.join("bin/clang"));
    clang.args(["-O2", "-gline-tables-only", "-fopenmp", "--offload-arch=sm_80"]);
    clang.args(["-Wall", "-Wextra", "-Werror", "-Wno-unknown-cuda-version"]);
    clang.arg(format!("--cuda-path={}", cuda12.display()));
    clang.arg(format!("--libomptarget-nvptx-bc-path={}/lib", llvm.display()));
    let file = output(clang.arg("-L").arg(llvm.join("lib")).arg(source("offload.c")), None);

    let program = File::parse(&file[..]).unwrap();
    let section = program.section_by_name(".llvm.offloading").unwrap();
    let start = section.data().unwrap().windows(4).position(|bytes| bytes == b"\x7fELF").unwrap();
    let cubin = image_at(&program, section.address() + start as u64);
    assert_eq!(cuda::cubin_sm(cubin), Ok(80));

    let contents = read_sorted(cubin, 80);
    let [kernel] = &contents.kernels[..] else { panic!("{:?}", contents.kernels) };
    assert!(kernel.name.ends_with("_main_l9"), "{}", kernel.name);
    assert_eq!((kernel.parameters.len(), kernel.max_threads), (2, Some(128)));
    let global = |tail| contents.globals.iter().find(|it| it.name.ends_with(tail)).unwrap();
    assert_eq!(global("steps").size, 24);
    assert!(!global("_kernel_environment").relocations.is_empty());

    let ptx = cuda::embedded_ptx(cubin).unwrap().remove(0);
    assert_eq!(read_sorted(ptx.as_bytes(), 80), contents);
}

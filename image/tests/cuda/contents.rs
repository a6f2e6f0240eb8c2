//! Kernels and globals: what the source says, and the same from every form of it.

use std::fs;

use krec_image::cuda::{self, Format};
use krec_image::{Contents, Error, Kernel, Uses};

use crate::build::{nvcc, ptxas, ptxas12, sample_ptx, source};
use crate::common::{global, kernel, sorted};

pub fn read_sorted(image: &[u8], sm: u32) -> Contents {
    sorted(cuda::read(image, sm).unwrap())
}

/// What `sample.cu` declares. Where ptxas sees the whole program it numbers the functions itself,
/// and leaves the loader nothing to write into a function pointer.
pub fn sample(loader_places_functions: bool) -> Contents {
    Contents {
        kernels: vec![
            kernel("big", &[(0, 4), (4, 5000), (5008, 8)], None),
            kernel("empty", &[], None),
            Kernel {
                uses: Uses { function_pointers: true, ..Uses::default() },
                ..kernel("mixed", &[(0, 1), (8, 16), (24, 8), (32, 2)], Some(128))
            },
        ],
        globals: vec![
            global("from_constant", 8, &[(0, "table", 4)]),
            global("hidden", 4, &[]),
            global("inside", 8, &[(0, "table", 8)]),
            global("operation", 8, if loader_places_functions { &[(0, "twice", 0)] } else { &[] }),
            global("table", 32, &[]),
            global("to_constant", 8, &[(0, "weights", 0)]),
            global("unaligned", 9, &[(1, "table", 12)]),
            global("untouched", 1 << 20, &[]),
            global("weights", 16, &[]),
        ],
    }
}

#[test]
fn ptx_holds_what_its_source_declares() {
    let Some(ptx) = sample_ptx() else { return };
    assert_eq!(cuda::format(ptx), Some(Format::Ptx));
    let contents = read_sorted(ptx, 80);
    assert_eq!(contents, sample(true));
    assert_eq!(contents.kernel("mixed").unwrap().max_threads, Some(128));
    assert_eq!(contents.kernel("twice"), None);
}

#[test]
fn cubins_of_both_toolkits_hold_what_their_source_declares() {
    let Some(ptx) = sample_ptx() else { return };
    for assemble in [ptxas, ptxas12] {
        for sm in [80, 90, 120] {
            let Some(cubin) = assemble(&format!("-arch=sm_{sm}"), ptx) else { return };
            assert_eq!(cuda::format(&cubin), Some(Format::Cubin));
            assert_eq!(cuda::cubin_sm(&cubin), Ok(sm));
            assert_eq!(read_sorted(&cubin, sm), sample(false), "SM {sm}");
        }
    }
}

#[test]
fn a_cubin_that_is_not_linked_yet_is_read_too() {
    let Some(cubin) = sample_ptx().and_then(|ptx| ptxas("-arch=sm_80 -c", ptx)) else { return };
    assert_eq!(read_sorted(&cubin, 80), sample(true));
}

#[test]
fn a_cubin_at_an_odd_address_is_read() {
    let Some(cubin) = sample_ptx().and_then(|ptx| ptxas("-arch=sm_80", ptx)) else { return };
    assert_eq!(read_sorted(&[&[0], &cubin[..]].concat()[1..], 80), sample(false));
}

#[test]
fn debug_information_adds_nothing() {
    let Some(ptx) = nvcc("-ptx -arch=sm_80 -G", &["sample.cu"]) else { return };
    assert_eq!(read_sorted(&ptx, 80), sample(true));
    assert_eq!(read_sorted(&ptxas("-arch=sm_80 -g", &ptx).unwrap(), 80), sample(true));
}

#[test]
fn what_another_file_defines_is_left_out() {
    let Some(ptx) = nvcc("-ptx -arch=sm_80 -rdc=true", &["main.cu"]) else { return };
    let expected = Contents { kernels: vec![kernel("caller", &[(0, 8)], None)], globals: vec![] };
    assert_eq!(read_sorted(&ptx, 80), expected);
    assert_eq!(read_sorted(&ptxas("-arch=sm_80 -c", &ptx).unwrap(), 80), expected);
}

#[test]
fn awkward_ptx_is_read_as_ptxas_reads_it() {
    let ptx = fs::read(source("awkward.ptx")).unwrap();
    let contents = read_sorted(&ptx, 80);
    assert_eq!((contents.kernels.len(), contents.globals.len()), (5, 7));
    assert_eq!(contents.kernel("pointers").unwrap().required_block, Some([32, 4, 1]));
    assert_eq!(contents.kernel("later"), Some(&kernel("later", &[(0, 4)], Some(64))));
    for sm in [75, 80, 89, 90, 100, 120] {
        let Some(cubin) = ptxas(&format!("-arch=sm_{sm}"), &ptx) else { return };
        assert_eq!(read_sorted(&ptx, sm), read_sorted(&cubin, sm), "SM {sm}");
    }
}

#[test]
fn embedded_ptx_is_the_ptx_that_was_assembled() {
    let Some(ptx) = sample_ptx() else { return };
    let embedded = cuda::embedded_ptx(&ptxas("-arch=sm_80 -lineinfo", ptx).unwrap()).unwrap();
    let [text] = &embedded[..] else { panic!("{} texts", embedded.len()) };
    assert_eq!(read_sorted(text.as_bytes(), 80), sample(true));
    let again = ptxas("-arch=sm_80", text.as_bytes()).unwrap();
    assert_eq!(read_sorted(&again, 80), sample(false));
    assert_eq!(cuda::embedded_ptx(&again), Ok(vec![]));
}

#[test]
fn broken_ptx_is_refused_with_its_line() {
    let error = cuda::read(b".version 8.0\n\n.entry k(.param .u32 a {}", 80).unwrap_err();
    assert_eq!(error.to_string(), "the PTX image is damaged: expected `,` on line 3");
}

#[test]
fn other_files_are_not_images() {
    let host_program = fs::read(std::env::current_exe().unwrap()).unwrap();
    for file in [&b""[..], b"int main() {}\0", &host_program] {
        assert_eq!(cuda::format(file), None);
        let error = cuda::read(file, 80).unwrap_err();
        assert_eq!(error.to_string(), "the image is not PTX, a cubin or a fatbin");
        assert!(matches!(cuda::cubin_sm(file), Err(Error::WrongFormat { .. })));
        assert!(matches!(cuda::entries(file), Err(Error::WrongFormat { .. })));
    }
}

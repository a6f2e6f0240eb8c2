//! Finding an image, measuring it, and choosing its code for a device.

use std::fs;

use krec_image::Error;
use krec_image::hip::{self, Wrapper};
use object::{Object, ObjectSection};

use crate::build::{bundle, bundler, compressed_bundles, hipcc, opencl, sample_code};

/// Measures `image`, and panics if a byte past its end is asked for.
fn measure(image: &[u8]) -> Result<usize, Error> {
    hip::extent(|offset, length| &image[offset..offset + length])
}

fn no_code(wanted: &str, present: &[&str]) -> Error {
    Error::NoCode { wanted: wanted.into(), present: present.iter().map(|&it| it.into()).collect() }
}

#[test]
fn a_program_has_a_wrapper_and_a_bundle_with_code_for_each_architecture() {
    let Some(program) = hipcc("-c --offload-arch=gfx90a --offload-arch=gfx1030") else { return };
    let file = object::File::parse(&program[..]).unwrap();
    let section = |name| file.section_by_name(name).unwrap().data().unwrap();
    let mut wrapper: [u8; 16] = section(".hipFatBinSegment")[..16].try_into().unwrap();
    wrapper[8..].copy_from_slice(&0x1234_5678_9000_u64.to_le_bytes());
    assert_eq!(Wrapper::parse(&wrapper), Ok(Some(Wrapper { bundle: 0x1234_5678_9000 })));

    let padded = section(".hip_fatbin");
    let bundle = &padded[..measure(padded).unwrap()];
    assert_eq!(measure(bundle), Ok(bundle.len()));
    assert_eq!(Wrapper::parse(bundle.first_chunk().unwrap()), Ok(None));
    for (device, other) in [("gfx90a", "gfx1030"), ("gfx1030", "gfx90a")] {
        let code = hip::select(bundle, device).unwrap();
        assert_eq!(measure(&code), Ok(code.len()));
        assert_eq!(hip::select(&code, device), Ok(code.clone()));
        assert_eq!(hip::select(&code, other), Err(no_code(other, &[device])));
    }
    assert_eq!(hip::select(bundle, "gfx908"), Err(no_code("gfx908", &["gfx1030", "gfx90a"])));
}

#[test]
fn a_wrapper_of_an_archive_or_of_a_later_version_is_refused_by_name() {
    let refusal = |bytes| Wrapper::parse(bytes).unwrap_err().to_string();
    assert!(refusal(b"HIPK\x01\0\0\0\0\0\0\0\0\0\0\0").contains("kpack"));
    assert!(refusal(b"FPIH\x02\0\0\0\0\0\0\0\0\0\0\0").contains("version 2"));
}

#[test]
fn features_must_agree_where_the_code_names_them() {
    let Some(on) = opencl("-mcpu=gfx90a:xnack+") else { return };
    let off = opencl("-mcpu=gfx90a:xnack-").unwrap();
    let Some(both) = bundle("", &[("gfx90a:xnack+", &on), ("gfx90a:xnack-", &off)]) else { return };
    assert_ne!(on, off);
    assert_eq!(hip::select(&both, "gfx90a:sramecc+:xnack+").unwrap(), on);
    assert_eq!(hip::select(&both, "gfx90a:sramecc-:xnack-").unwrap(), off);
    assert_eq!(
        hip::select(&on, "gfx90a:xnack-"),
        Err(no_code("gfx90a:xnack-", &["gfx90a:xnack+"]))
    );
    let any = opencl("-mcpu=gfx90a").unwrap();
    assert_eq!(hip::select(&any, "gfx90a:sramecc+:xnack-").unwrap(), any);
}

/// The pinned linker knows no generic target, so other code stands in: a bundle's ids decide.
#[test]
fn generic_code_serves_its_family_when_there_is_nothing_closer() {
    let Some(own) = opencl("-mcpu=gfx906") else { return };
    let generic = opencl("-mcpu=gfx900").unwrap();
    let Some(both) = bundle("", &[("gfx9-generic", &generic), ("gfx906", &own)]) else { return };
    assert_eq!(hip::select(&both, "gfx906:xnack-").unwrap(), own);
    assert_eq!(hip::select(&both, "gfx90c:xnack-").unwrap(), generic);
    assert_eq!(hip::select(&both, "gfx90a"), Err(no_code("gfx90a", &["gfx9-generic", "gfx906"])));
}

#[test]
fn a_compressed_bundle_of_each_version_and_method_is_measured_and_unpacked() {
    for (_, image) in compressed_bundles().unwrap_or_default() {
        assert_eq!(measure(&image), Ok(image.len()), "{:?}", &image[..8]);
        assert_eq!(hip::select(&image, "gfx90a").unwrap(), sample_code().unwrap());
        let cut = hip::select(&image[..image.len() - 1], "gfx90a");
        assert!(matches!(cut, Err(Error::Damaged { .. })), "{:?}", &image[..8]);
    }
}

/// Checks the test's own headers. Version 3 is later than this bundler.
#[test]
fn the_bundler_unpacks_the_compressed_bundles_that_are_made_by_hand() {
    let folder = tempfile::tempdir().unwrap();
    let flags = "--unbundle --targets=hipv4-amdgcn-amd-amdhsa--gfx90a --input=in --output=out";
    for (_, image) in compressed_bundles().into_iter().flatten().filter(|it| it.0 < 3) {
        fs::write(folder.path().join("in"), image).unwrap();
        assert!(bundler(flags).unwrap().current_dir(&folder).status().unwrap().success());
        assert_eq!(fs::read(folder.path().join("out")).unwrap(), sample_code().unwrap());
    }
}

#[test]
fn other_things_are_refused_within_their_bounds() {
    let host_program = fs::read("/bin/sh").unwrap();
    for image in [&b"\0"[..], b"__CLANG\0", b"CC\0", b"\x7fE\0", &host_program] {
        assert!(matches!(measure(image), Err(Error::WrongFormat { .. })));
        assert!(matches!(hip::select(image, "gfx90a"), Err(Error::WrongFormat { .. })));
    }
    assert!(measure(b"CCOB\x04\0").unwrap_err().to_string().contains("version 4"));
}

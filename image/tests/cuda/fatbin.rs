//! Decompressing a fatbin's entries, and choosing among them.

use krec_image::Error;
use krec_image::cuda::{self, Format};

use crate::build::{fatbin, sample_fatbin};
use crate::contents::{read_sorted, sample};

const TINY: &[u8] =
    b".version 8.8\n.target sm_75\n.address_size 64\n.visible .entry k() { ret; }\n";

/// The name of the entry that is chosen for `sm`.
fn chosen(fatbin: &[u8], sm: u32) -> String {
    let code = cuda::select(fatbin, sm).unwrap();
    let entries = cuda::entries(fatbin).unwrap();
    // Nothing is compressed, so the code is a part of the fatbin.
    entries
        .iter()
        .find(|entry| entry.code().unwrap().as_ptr() == code.as_ptr())
        .unwrap()
        .to_string()
}

#[test]
fn every_compression_mode_gives_the_same_contents() {
    let Some(plain) = sample_fatbin("none") else { return };
    for mode in ["none", "speed", "balance", "size", "default"] {
        let fatbin = sample_fatbin(mode).unwrap();
        assert_eq!(cuda::format(&fatbin), Some(Format::Fatbin));
        assert_eq!(fatbin.len() < plain.len() / 2, mode != "none", "{mode}");
        assert_eq!(read_sorted(&fatbin, 80), sample(false), "the cubin, in mode {mode}");
        assert_eq!(read_sorted(&fatbin, 90), sample(true), "the PTX, in mode {mode}");
        assert!(!cuda::select(&fatbin, 90).unwrap().contains(&0), "{mode}");
    }
}

#[test]
fn a_cubin_of_the_same_major_version_comes_before_the_newest_ptx() {
    let targets = ["sm_80", "sm_87", "compute_75", "compute_89", "compute_120"];
    let Some(fatbin) = fatbin("--compress-mode=none", &targets, TINY) else { return };
    let expected = ["compute_75", "sm_80", "sm_80", "sm_87", "compute_89", "compute_120"];
    assert_eq!([75, 80, 86, 89, 90, 121].map(|sm| chosen(&fatbin, sm)), expected);
}

#[test]
fn specific_code_is_chosen_for_its_own_devices_alone() {
    let targets = ["sm_90", "sm_90a", "sm_100a", "compute_100f", "compute_120a", "compute_80"];
    let Some(fatbin) = fatbin("--compress-mode=none", &targets, TINY) else { return };
    let expected =
        ["sm_90a", "sm_100a", "compute_100f", "compute_80", "compute_120a", "compute_80"];
    assert_eq!([90, 100, 103, 110, 120, 121].map(|sm| chosen(&fatbin, sm)), expected);
}

#[test]
fn a_fatbin_without_code_for_the_device_says_what_it_has() {
    let Some(fatbin) = fatbin("", &["sm_86", "sm_90a"], TINY) else { return };
    let error = cuda::read(&fatbin, 80).unwrap_err();
    assert!(matches!(error, Error::NoCode { .. }));
    assert_eq!(error.to_string(), "the image has no code for sm_80; it has sm_86, sm_90a");
}

#[test]
fn bare_code_is_selected_as_it_is() {
    assert_eq!(cuda::select(TINY, 50).unwrap(), TINY);
}

#[test]
fn a_wrong_plain_size_spoils_only_its_own_entry() {
    for mode in ["speed", "size"] {
        let Some(mut fatbin) = sample_fatbin(mode) else { return };
        // The first entry's plain size, after the fatbin's own header.
        let field = 16 + 56..16 + 64;
        for (size, problem) in [(1_u64 << 40, "over the limit"), (1 << 29, "does not decompress")] {
            fatbin[field.clone()].copy_from_slice(&size.to_le_bytes());
            let entries = cuda::entries(&fatbin).unwrap();
            let error = entries[0].code().unwrap_err().to_string();
            assert!(error.contains(problem), "{error}");
            assert!(entries[1].code().is_ok());
        }
    }
}

//! Measuring an image from its start alone.

use krec_image::{Error, cuda};

use crate::build::{ptxas, ptxas12, sample_fatbin, sample_ptx};
use crate::contents::{read_sorted, sample};

/// Measures `image`, and panics if a byte past its end is asked for.
pub fn measure(image: &[u8]) -> Result<usize, Error> {
    cuda::extent(|offset, length| &image[offset..offset + length])
}

#[test]
fn each_format_is_measured_without_reading_past_its_end() {
    let Some(ptx) = sample_ptx() else { return };
    let images = [
        Some([ptx, b"\0"].concat()),
        ptxas("-arch=sm_80", ptx),
        ptxas("-arch=sm_90 -c", ptx),
        ptxas("-arch=sm_120 -lineinfo", ptx),
        ptxas12("-arch=sm_80", ptx),
        sample_fatbin("size"),
    ];
    for image in images.into_iter().flatten() {
        assert_eq!(measure(&image), Ok(image.len()));
    }
}

#[test]
fn text_shorter_than_a_magic_number_is_refused_within_its_bounds() {
    for text in [&b"\0"[..], b"P\0", b"\x7fE\0", b"not PTX\0"] {
        assert!(matches!(measure(text), Err(Error::WrongFormat { .. })));
    }
}

#[test]
fn a_section_after_both_tables_is_part_of_a_cubin() {
    let Some(mut cubin) = sample_ptx().and_then(|ptx| ptxas("-arch=sm_80", ptx)) else { return };
    let number = |at: usize| usize::from_le_bytes(cubin[at..at + 8].try_into().unwrap());
    // Moves section 1, which holds the sections' names, to the end.
    let offset_field = number(40) + 64 + 24;
    let (offset, size, end) = (number(offset_field), number(offset_field + 8), cubin.len());
    cubin.extend_from_within(offset..offset + size);
    cubin[offset_field..offset_field + 8].copy_from_slice(&end.to_le_bytes());

    assert_eq!(measure(&cubin), Ok(end + size));
    assert_eq!(read_sorted(&cubin, 80), sample(false));
}

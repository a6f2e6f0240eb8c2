//! Damaged images give errors: never a panic, and never a huge allocation.

use std::fs;

use krec_image::cuda;

use crate::build::{ptxas, sample_fatbin, sample_ptx, source};
use crate::common::damage;

/// Makes every call on `image`, and says whether `read` took it.
fn exercise(image: &[u8]) -> bool {
    let rest = |offset| image.get(offset..).unwrap_or_default();
    _ = cuda::extent(|offset, length| rest(offset).get(..length).unwrap_or_default());
    _ = (cuda::cubin_sm(image), cuda::embedded_ptx(image));
    cuda::read(image, 80).is_ok() & cuda::read(image, 90).is_ok()
}

fn images() -> Vec<Option<Vec<u8>>> {
    let Some(ptx) = sample_ptx() else { return Vec::new() };
    vec![
        fs::read(source("awkward.ptx")).ok(),
        ptxas("-arch=sm_80 -c -lineinfo", ptx),
        sample_fatbin("speed"),
        sample_fatbin("size"),
    ]
}

#[test]
fn damage_causes_no_panic_and_no_huge_allocation() {
    damage::check(images, exercise);
}

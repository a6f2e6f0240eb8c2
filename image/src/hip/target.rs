//! Which code a device can run, by the rules of "Target ID" in "Clang Offload Bundler".

use crate::{Error, Result};

/// The processors that each generic one stands for ("AMDGPU Generic Processors" in LLVM's guide).
const GENERIC: [(&str, &[&str]); 6] = [
    ("gfx9-generic", &["gfx900", "gfx902", "gfx904", "gfx906", "gfx909", "gfx90c"]),
    ("gfx9-4-generic", &["gfx940", "gfx941", "gfx942", "gfx950"]),
    ("gfx10-1-generic", &["gfx1010", "gfx1011", "gfx1012", "gfx1013"]),
    (
        "gfx10-3-generic",
        &["gfx1030", "gfx1031", "gfx1032", "gfx1033", "gfx1034", "gfx1035", "gfx1036"],
    ),
    (
        "gfx11-generic",
        &["gfx1100", "gfx1101", "gfx1102", "gfx1103", "gfx1150", "gfx1151", "gfx1152", "gfx1153"],
    ),
    ("gfx12-generic", &["gfx1200", "gfx1201"]),
];

/// The target at the end of an id such as `hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-`, whose triple
/// has three or four parts. An id for another kind of device is returned whole.
pub(super) fn within(id: &str) -> &str {
    id.find("gfx").map_or(id, |start| &id[start..])
}

/// Of code for several targets, the first for the device's own processor, or else the first
/// generic.
pub(super) fn choose<'a>(offered: &[(&str, &'a [u8])], device: &str) -> Result<&'a [u8]> {
    let device = within(device);
    let own = processor(device);
    let generic = GENERIC.iter().find(|(_, members)| members.contains(&own)).map(|(name, _)| *name);
    let first_for = |wanted| {
        offered.iter().find(|(code, _)| processor(code) == wanted && features_agree(code, device))
    };
    let chosen = first_for(own).or_else(|| first_for(generic?));
    chosen.map(|&(_, code)| code).ok_or_else(|| Error::NoCode {
        wanted: device.into(),
        present: offered.iter().map(|&(target, _)| target.into()).collect(),
    })
}

fn processor(target: &str) -> &str {
    target.split_once(':').map_or(target, |(processor, _)| processor)
}

/// Code that leaves a feature out runs with it on or off.
fn features_agree(code: &str, device: &str) -> bool {
    code.split(':').skip(1).all(|feature| device.split(':').any(|set| set == feature))
}

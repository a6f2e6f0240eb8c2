//! Reads the entry points out of `cuda.h`.

use std::collections::BTreeSet;
use std::fs;

use krec_tests::Lab;
use regex::Regex;

use crate::vendor::header::Header;

/// With this, the header declares every version of each call under its exported name.
const INCLUDE: &str = "#define __CUDA_API_VERSION_INTERNAL\n#include <cuda.h>\n";

pub fn read(lab: &Lab) -> Option<Header> {
    let folder = krec_test_tools::tool("cuda13")?.join("cuda/include");
    let header = Header::read(lab, folder, INCLUDE);
    assert!(header.calls.len() > 600, "only {} calls were found in cuda.h", header.calls.len());
    Some(header)
}

/// Every version at which a call appeared or changed, and the one before each.
pub fn versions(header: &Header) -> BTreeSet<u32> {
    let typedefs = fs::read_to_string(header.folder.join("cudaTypedefs.h")).unwrap();
    let versioned = Regex::new(r"PFN_cu\w+?_v(\d{4,5})").unwrap();
    let versions = versioned.captures_iter(&typedefs).map(|found| found[1].parse::<u32>().unwrap());
    versions.flat_map(|version| [version - 1, version]).collect()
}

/// An export's name without its version and stream suffixes, as the resolver takes it.
pub fn family(export: &str) -> &str {
    export.split('_').next().unwrap()
}

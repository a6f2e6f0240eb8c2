//! Reads the entry points out of `cuda.h`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;

use krec_tests::{Lab, Run};
use regex::Regex;

/// With this, the header declares every version of each call under its exported name.
pub const INCLUDE: &str = "#define __CUDA_API_VERSION_INTERNAL\n#include <cuda.h>\n";

pub struct Header {
    pub folder: PathBuf,
    /// The types of each call's parameters.
    pub calls: BTreeMap<String, Vec<String>>,
}

impl Header {
    pub fn read(lab: &Lab) -> Option<Self> {
        let folder = krec_test_tools::tool("cuda13")?.join("cuda/include");
        fs::write(lab.path("header.c"), INCLUDE).unwrap();
        let text = Run::of(lab.command("cc").args(["-E", "-P", "header.c", "-I"]).arg(&folder));
        let prototype = Regex::new(r"CUresult\s+(cu\w+)\s*\(([^()]*)\)\s*;").unwrap();
        let name = Regex::new(r"\w+\s*(\[\w*\])?\s*$").unwrap();
        let type_of = |parameter: &str| {
            let array = if parameter.contains('[') { "*" } else { "" };
            name.replace(parameter.trim(), array).into_owned()
        };
        let calls: BTreeMap<_, _> = (prototype.captures_iter(&text.exits(0).stdout))
            .map(|found| {
                let parameters = found[2].split(',').filter(|list| list.trim() != "void");
                (found[1].to_owned(), parameters.map(type_of).collect())
            })
            .collect();
        assert!(calls.len() > 600, "only {} calls were found in cuda.h", calls.len());
        Some(Self { folder, calls })
    }

    /// Every version at which a call appeared or changed, and the one before each.
    pub fn versions(&self) -> BTreeSet<u32> {
        let typedefs = fs::read_to_string(self.folder.join("cudaTypedefs.h")).unwrap();
        let versioned = Regex::new(r"PFN_cu\w+?_v(\d{4,5})").unwrap();
        let versions =
            versioned.captures_iter(&typedefs).map(|found| found[1].parse::<u32>().unwrap());
        versions.flat_map(|version| [version - 1, version]).collect()
    }
}

/// An export's name without its version and stream suffixes, as the resolver takes it.
pub fn family(export: &str) -> &str {
    export.split('_').next().unwrap()
}

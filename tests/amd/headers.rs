//! The headers at hand: ROCm 5.2's, ROCm 6.3's for HSA alone, and ROCm 7.1's from Triton's wheel.

use std::collections::BTreeSet;
use std::fs;

use krec_test_tools::tool;
use krec_tests::Lab;

use crate::vendor::header::Header;

macro_rules! hsa {
    () => {
        "#include <stddef.h>\n#include <hsa/hsa_ext_amd.h>\n#include <hsa/hsa_ven_amd_loader.h>\n"
    };
}
const BOTH: &str = concat!(
    hsa!(),
    "#define __HIP_PLATFORM_AMD__\n#include <hip/hip_runtime_api.h>\n",
    "#if __has_include(<hip/hiprtc.h>)\n#include <hip/hiprtc.h>\n#endif\n",
    // The table of calls points at this, which the header declares for C++ alone.
    "#define uint3 void\n",
);

pub struct Release {
    pub version: &'static str,
    pub header: Header,
    /// Every identifier in it, macros too.
    names: BTreeSet<String>,
}

impl Release {
    fn new(lab: &Lab, version: &'static str, header: Header) -> Self {
        assert!(
            header.calls.len() > 150,
            "only {} calls were found in {version}",
            header.calls.len()
        );
        let text = header.compile(lab, "-E -P -dD", "");
        let words = text.split(|it: char| !it.is_ascii_alphanumeric() && it != '_');
        Self { version, names: words.map(String::from).collect(), header }
    }

    pub fn has(&self, name: &str) -> bool {
        self.names.contains(name)
    }
}

pub fn read(lab: &Lab) -> Option<[Release; 3]> {
    let mut oldest = Header::read(lab, tool("rocm5")?.join("usr/include"), BOTH);
    let text = oldest.compile(lab, "-E -P", "");
    oldest.add_calls(r"hiprtcResult\s+(\w+)\s*\(([^()]*)\)\s*;", &text);
    let hsa = Header::read(lab, tool("rocm6")?.join("include"), hsa!());

    let python = fs::read_dir(tool("triton")?.join("lib")).unwrap().next().unwrap().unwrap().path();
    let mut newest =
        Header::read(lab, python.join("site-packages/triton/backends/amd/include"), BOTH);
    // The runtime's table of calls also has those that only compiled code or C++ can name.
    let table = fs::read_to_string(newest.folder.join("hip/amd_detail/hip_api_trace.hpp")).unwrap();
    newest.add_calls(r"\(\*t_(\w+)\)\(([^()]*)\);", &table);

    Some(
        [("5.2", oldest), ("6.3", hsa), ("7.1", newest)]
            .map(|(version, it)| Release::new(lab, version, it)),
    )
}

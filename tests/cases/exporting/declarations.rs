//! The reproducer's own declarations, against the vendors' headers.
//!
//! A vendor's file is compiled with each. Any size, offset, constant or parameter that it uses and
//! that differs would change the code, or draw a warning.

use std::fs;
use std::path::{Path, PathBuf};

use krec_test_tools::tool;

use crate::prelude::*;

/// Checks that `files` compile alike with `ours` and with the `headers` of `folder`, and that they
/// would not with `mistake` made in `ours`.
fn agree(lab: &Lab, files: &[&str], ours: &str, theirs: (PathBuf, &[&str]), mistake: [&str; 2]) {
    let sources = Path::new(env!("CARGO_MANIFEST_DIR")).join("../replayer/src/export/c");
    for name in files.iter().chain(&["repro.h"]) {
        fs::copy(sources.join(name), lab.path(name)).unwrap();
    }
    let code_with = |declarations: &str| {
        fs::write(lab.path(ours), declarations).unwrap();
        let mut cc = lab.command("cc");
        cc.args([
            "-std=gnu11",
            "-O1",
            "-Wall",
            "-Wextra",
            "-Werror",
            "-D__HIP_PLATFORM_AMD__",
            "-c",
        ]);
        Run::of(cc.args(files).arg("-isystem").arg(&theirs.0)).exits(0);
        Vec::from_iter(
            files.iter().map(|name| fs::read(lab.path(name).with_extension("o")).unwrap()),
        )
    };
    let real =
        code_with(&String::from_iter(theirs.1.iter().map(|it| format!("#include <{it}>\n"))));
    let own = fs::read_to_string(sources.join(ours)).unwrap();
    assert!(code_with(&own) == real, "{ours} disagrees with {:?}", theirs.1);
    assert!(code_with(&own.replace(mistake[0], mistake[1])) != real, "a mistake went unseen");
}

#[apply(on_cuda)]
fn nvidias_header_agrees(lab: &Lab) {
    lab.needs_simulator();
    let Some(folder) = tool("cuda13").map(|tool| tool.join("cuda/include")) else { return };
    let (files, mistake) = (["cuda.c", "cuda_handles.c"], ["reserved[32]", "reserved[30]"]);
    agree(lab, &files, "cuda_api.h", (folder, &["cuda.h"]), mistake);
}

/// Triton carries the headers of a recent ROCm.
#[apply(on_hip6)]
fn amds_headers_agree(lab: &Lab) {
    lab.needs_simulator();
    let Some(triton) = tool("triton") else { return };
    let python = fs::read_dir(triton.join("lib")).unwrap().next().unwrap().unwrap().path();
    let folder = python.join("site-packages/triton/backends/amd/include");
    let headers = ["hip/hip_runtime_api.h", "hsa/hsa.h", "hsa/hsa_ven_amd_loader.h"];
    agree(lab, &["hip.c"], "hip_api.h", (folder, &headers), ["unused[3]", "unused[2]"]);
}

#[apply(on_level_zero)]
fn intels_header_agrees(lab: &Lab) {
    lab.needs_simulator();
    let Some(folder) = tool("ze-headers").map(|tool| tool.join("usr/include")) else { return };
    let (headers, mistake) = (["level_zero/ze_api.h"], ["unused[9]", "unused[8]"]);
    agree(lab, &["level_zero.c"], "level_zero_api.h", (folder, &headers), mistake);
}

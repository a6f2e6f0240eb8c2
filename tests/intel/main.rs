//! The shim and krec's declarations against Level Zero's headers, and against Intel's own driver.

mod coverage;
mod declarations;
mod driver;
#[path = "../vendor/types.rs"]
mod types;
#[path = "../vendor/mod.rs"]
#[expect(dead_code, reason = "the look-ups of Level Zero are among the cases")]
mod vendor;

use std::collections::BTreeSet;

use krec_test_tools::tool;
use krec_tests::Lab;

use crate::vendor::header::Header;

fn header(lab: &Lab) -> Option<Header> {
    let include = "#include <stddef.h>\n#include <level_zero/ze_ddi.h>\n";
    let header = Header::read(lab, tool("ze-headers")?.join("usr/include"), include);
    assert!(header.calls.len() > 200, "only {} calls were found", header.calls.len());
    Some(header)
}

/// The shim's exports that are Level Zero's.
fn hooks(lab: &Lab) -> BTreeSet<String> {
    vendor::exports(&lab.shim()).into_iter().filter(|name| name.starts_with("ze")).collect()
}

//! Turns `entry_points.txt` into an invocation of `entry_points!`, and links like the real driver.

use std::fmt::Write;
use std::path::Path;
use std::{env, fs};

fn main() {
    println!("cargo::rerun-if-changed=entry_points.txt");
    // Without -Bsymbolic, the resolver would answer with a preloaded library's functions. Without
    // nodelete, `dlclose` would run the exit handler.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libcuda.so.1,-Bsymbolic,-z,nodelete");

    let table = fs::read_to_string("entry_points.txt").expect("entry_points.txt is readable");
    let mut rows = String::new();
    let mut index = 0;
    for line in table.lines().filter(|line| !line.starts_with('#')) {
        let (name, exports) = line.split_once(' ').expect("a name has exports");
        for export in exports.split(' ') {
            let (suffix, since) = export.split_once(':').expect("an export is SUFFIX:VERSION");
            let since = (since != "-").then(|| since.parse::<u32>().expect("a version"));
            let shared = suffix.trim_end_matches("_ptsz").trim_end_matches("_ptds");
            let per_thread = shared != suffix;
            writeln!(
                rows,
                "{index} {name:?} {name}{suffix} {name}{shared} {per_thread} {since:?};"
            )
            .expect("a string grows");
            index += 1;
        }
    }
    let out =
        Path::new(&env::var_os("OUT_DIR").expect("cargo sets OUT_DIR")).join("entry_points.rs");
    fs::write(out, format!("entry_points! {{\n{rows}}}\n")).expect("OUT_DIR is writable");
}

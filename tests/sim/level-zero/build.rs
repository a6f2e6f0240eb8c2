//! Turns `entry_points.txt` into an invocation of `entry_points!`, and links like Intel's driver.

use std::fmt::Write;
use std::path::Path;
use std::{env, fs};

fn main() {
    println!("cargo::rerun-if-changed=entry_points.txt");
    // Without -Bsymbolic, the tables would hold a preloaded library's functions. Without nodelete,
    // the loader's `dlclose` would unmap the code that the engines run.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-Bsymbolic,-z,nodelete");

    let text = fs::read_to_string("entry_points.txt").expect("entry_points.txt is readable");
    let mut rows = String::new();
    let mut index = 0;
    for line in text.replace("\n    ", " ").lines().filter(|line| !line.starts_with('#')) {
        let (table, slots) = line.split_once(' ').expect("a table has slots");
        let prefix = table.trim_end_matches("Exp").trim_start_matches("Global");
        write!(rows, "{table:?} zeGet{table}ProcAddrTable:").expect("a string grows");
        for slot in slots.split(' ') {
            let (name, since) = slot.split_once(':').unwrap_or((slot, "0"));
            write!(rows, " {index} ze{prefix}{name} {since}").expect("a string grows");
            index += 1;
        }
        rows += ";\n";
    }
    let out =
        Path::new(&env::var_os("OUT_DIR").expect("cargo sets OUT_DIR")).join("entry_points.rs");
    fs::write(out, format!("entry_points! {{\n{rows}}}\n")).expect("OUT_DIR is writable");
}

//! Reads the images that Intel's compilers build from `sources/`, and some that none would.

mod assemble;
mod build;
#[path = "../common/mod.rs"]
mod common;
mod damage;
mod declared;
mod hostile;
mod spirv;
mod zebin;

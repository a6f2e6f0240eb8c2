//! Reads the images that AMD's, LLVM's and Triton's compilers build from `sources/`.

mod build;
mod bundles;
#[path = "../common/mod.rs"]
mod common;
mod contents;
mod damage;

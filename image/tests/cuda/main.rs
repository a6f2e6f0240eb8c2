//! Reads the images that NVIDIA's and LLVM's compilers build from `sources/`.

mod build;
#[path = "../common/mod.rs"]
mod common;
mod contents;
mod damage;
mod extent;
mod fatbin;
mod programs;
mod uses;

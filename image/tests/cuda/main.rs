//! Reads the images that NVIDIA's and LLVM's compilers build from `sources/`.

mod build;
mod contents;
mod damage;
mod extent;
mod fatbin;
mod programs;

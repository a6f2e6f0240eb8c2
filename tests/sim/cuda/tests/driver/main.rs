//! Tests of the simulated driver through its C interface, as `cudarc` declares that.

// One call is often the argument of another, and each macro has its own block.
#![allow(unused_unsafe)]

#[macro_use]
mod support;

mod capture;
mod contexts;
mod graphs;
mod images;
mod launches;
mod memory;
mod process;
mod resolver;
mod streams;
mod vmm;

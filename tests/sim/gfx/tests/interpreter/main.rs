//! Runs compiled and assembled gfx90a code, and compares what it does with known results.

mod arithmetic;
mod cooperation;
mod decoding;
mod device;
mod faults;
mod instructions;
mod toolchain;

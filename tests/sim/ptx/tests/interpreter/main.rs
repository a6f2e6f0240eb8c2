//! Tests of the interpreter through its public interface.

mod compiled;
mod device;
mod faults;
mod instructions;
mod linking;
mod scheduling;
mod toolchain;

//! Tests of the interpreter through its public interface.

mod compiled;
mod device;
mod faults;
mod instructions;
mod linking;
mod matrices;
mod scheduling;
mod toolchain;

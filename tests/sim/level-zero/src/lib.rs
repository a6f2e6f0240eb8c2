//! A simulated Level Zero driver that is stricter than Intel's.
//!
//! The loader fetches the `tables`, whose slots are the exports in `entry`. Each jumps to the
//! function of the same name in `api`, which locks the one `driver::Driver`, checks the
//! preconditions that `ze_api.h` states and at most queues a `command`. An `engine` runs that on
//! its own thread, a kernel by way of Intel's OpenCL runtime for the CPU (`program`), with `fault`
//! standing guard. `docs/simulator.md` lists the rules and the switches.

mod abi;
mod api;
mod command;
mod config;
mod driver;
mod engine;
mod entry;
mod error;
mod event;
mod fault;
mod handle;
mod kernel;
mod limits;
mod list;
mod memory;
mod process;
mod program;
mod stats;
mod tables;

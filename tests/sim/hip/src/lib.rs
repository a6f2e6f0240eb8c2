//! A simulated AMD kernel driver, under AMD's own HIP runtime and ROCr.
//!
//! The library is loaded as ROCr's `libdrm_amdgpu.so.1` (`drm`), and then takes over the few calls
//! by which ROCr reaches the kernel (`imports`, `system`). `kfd` answers the ioctls, and `queue`
//! runs the packets. `docs/simulator.md` lists the rules.

/// Writes a line to stderr.
macro_rules! say {
    ($($message:tt)*) => { $crate::process::say(format_args!($($message)*)) };
}

/// Fails with an error number unless a precondition holds, and says why under `SIM_TRACE`.
macro_rules! require {
    ($condition:expr, $errno:ident, $($message:tt)*) => {
        let holds: bool = $condition;
        if !holds {
            return Err(refusal!($errno, $($message)*));
        }
    };
}

/// An error number, whose reason is said under `SIM_TRACE`.
macro_rules! refusal {
    ($errno:ident, $($message:tt)*) => {{
        if $crate::config::CONFIG.trace {
            say!("{}: {}", stringify!($errno), format_args!($($message)*));
        }
        $crate::Errno(libc::$errno)
    }};
}

mod abi;
mod config;
mod drm;
mod event;
mod imports;
mod kfd;
mod memory;
mod node;
mod process;
mod queue;
mod system;
mod thrift;
mod topology;

/// The error number of a failed system call.
#[derive(Clone, Copy, Debug)]
struct Errno(libc::c_int);

type Result<T = ()> = std::result::Result<T, Errno>;

/// The loader relocates a library and all that it needs before it runs any initialiser of theirs,
/// so this finds ROCr linked but not yet started.
#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = {
    extern "C" fn on_load() {
        system::install();
        thrift::install();
    }
    on_load
};

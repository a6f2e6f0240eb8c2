//! Runs a test in a process of its own, and shortens the calls that most tests make.

use std::ffi::{CStr, c_void};
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::{Command, Output};
use std::{env, thread};

pub use std::ptr::{null, null_mut};

pub use cudarc::driver::sys::cudaError_enum::*;
pub use cudarc::driver::sys::*;

pub const KERNELS: &str = concat!(include_str!("kernels.ptx"), "\0");
pub const GRANULE: usize = 2 << 20;
pub const LEGACY: CUstream = null_mut();
pub const PER_THREAD: CUstream = 2 as CUstream;

/// Makes a call, and gives its status.
macro_rules! status {
    ($function:ident($($argument:expr),* $(,)?)) => {
        // SAFETY: the tests pass pointers that are valid, or that the driver has to refuse.
        unsafe { $function($($argument),*) }
    };
}

macro_rules! fails {
    ($status:expr, $($call:tt)+) => {
        assert_eq!(status!($($call)+), $status, "{}", stringify!($($call)+))
    };
}

macro_rules! ok {
    ($($call:tt)+) => { fails!(CUDA_SUCCESS, $($call)+) };
}

/// Makes a call whose first argument, left out here, receives the result.
macro_rules! get {
    ($function:ident($($argument:expr),* $(,)?)) => {{
        let mut out = std::mem::MaybeUninit::uninit();
        ok!($function(out.as_mut_ptr(), $($argument),*));
        // SAFETY: the call succeeded.
        unsafe { out.assume_init() }
    }};
}

/// The library that was built with this test.
pub fn library() -> PathBuf {
    env::current_exe().unwrap().with_file_name("libkrec_sim_cuda.so")
}

/// Runs the calling test again in a child process, in which this runs `body` and exits.
pub fn child(variables: &[(&str, &str)], body: impl FnOnce()) -> Output {
    if env::var_os("DRIVER_TEST_CHILD").is_some() {
        // A scheduler that deadlocks must not hang the suite.
        // SAFETY: the call has no preconditions.
        unsafe { libc::alarm(120) };
        body();
        std::process::exit(0);
    }
    let folder = tempfile::tempdir().unwrap();
    symlink(library(), folder.path().join("libcuda.so")).unwrap();
    let mut command = Command::new(env::current_exe().unwrap());
    command.args([thread::current().name().unwrap(), "--exact", "--nocapture"]);
    for (name, _) in env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("SIM_")) {
        command.env_remove(name);
    }
    command.env("DRIVER_TEST_CHILD", "1").env("LD_LIBRARY_PATH", folder.path());
    // The child exits without removing its temporary files.
    command.env("TMPDIR", folder.path());
    let output = command.envs(variables.iter().copied()).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("running 1 test"));
    output
}

/// As [`child`], for one that must succeed. Gives its stderr.
pub fn alone(variables: &[(&str, &str)], body: impl FnOnce()) -> String {
    let output = child(variables, body);
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "{}\n{stderr}", output.status);
    stderr
}

/// As [`alone`], with a context and the test kernels loaded.
pub fn with(variables: &[(&str, &str)], body: impl FnOnce(Gpu)) -> String {
    alone(variables, || body(Gpu::new(0)))
}

pub fn on_gpu(body: impl FnOnce(Gpu)) {
    with(&[], body);
}

#[derive(Clone, Copy)]
pub struct Gpu {
    pub context: CUcontext,
    pub module: CUmodule,
}

// SAFETY: handles may be used from any thread.
unsafe impl Send for Gpu {}

impl Gpu {
    /// Makes a device's primary context current.
    pub fn new(device: i32) -> Self {
        ok!(cuInit(0));
        let context = get!(cuDevicePrimaryCtxRetain(device));
        ok!(cuCtxSetCurrent(context));
        Self { context, module: get!(cuModuleLoadData(KERNELS.as_ptr().cast())) }
    }

    pub fn function(self, name: &CStr) -> CUfunction {
        get!(cuModuleGetFunction(self.module, name.as_ptr()))
    }

    /// Queues `*to = *from + value`.
    pub fn add(self, stream: CUstream, to: u64, from: u64, value: u32) {
        assert_eq!(launch(self.function(c"add"), stream, to, from, value), CUDA_SUCCESS);
    }

    /// Queues `*to = value`, and a wait until `*from == value`.
    pub fn meet(self, stream: CUstream, to: u64, from: u64, value: u32) {
        assert_eq!(launch(self.function(c"meet"), stream, to, from, value), CUDA_SUCCESS);
    }

    /// Runs `body` on another thread that has the same context.
    pub fn elsewhere(self, body: impl FnOnce() + Send) {
        thread::scope(|scope| {
            scope.spawn(move || {
                self.enter();
                body();
            });
        });
    }

    pub fn enter(self) {
        ok!(cuCtxSetCurrent(self.context));
    }
}

pub fn launch(function: CUfunction, stream: CUstream, to: u64, from: u64, value: u32) -> CUresult {
    let mut arguments = [void(&to), void(&from), void(&value)];
    let arguments = arguments.as_mut_ptr();
    status!(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, arguments, null_mut()))
}

pub fn void<T: ?Sized>(value: &T) -> *mut c_void {
    std::ptr::from_ref(value).cast_mut().cast()
}

pub fn blocking() -> CUstream {
    get!(cuStreamCreate(0))
}

pub fn non_blocking() -> CUstream {
    get!(cuStreamCreate(1))
}

pub fn allocate(size: usize) -> u64 {
    get!(cuMemAlloc_v2(size))
}

/// A word of device memory that holds `value`.
pub fn word(value: u32) -> u64 {
    let address = allocate(4);
    ok!(cuMemsetD32_v2(address, value, 1));
    ok!(cuStreamSynchronize(LEGACY));
    address
}

pub fn download(address: u64, size: usize) -> Vec<u8> {
    let mut bytes = vec![0_u8; size];
    ok!(cuMemcpyDtoH_v2(bytes.as_mut_ptr().cast(), address, size));
    bytes
}

pub fn read(address: u64) -> u32 {
    u32::from_le_bytes(download(address, 4).try_into().unwrap())
}

/// A word of pinned memory, which shows what has run without making anything run.
pub fn pinned(value: u32) -> u64 {
    let address = get!(cuMemAllocHost_v2(4)) as u64;
    poke(address, value);
    address
}

pub fn peek(address: u64) -> u32 {
    // SAFETY: the tests pass host memory, but for the one that is meant to crash.
    unsafe { (address as *const u32).read_volatile() }
}

pub fn poke(address: u64, value: u32) {
    // SAFETY: the tests pass host memory.
    unsafe { (address as *mut u32).write_volatile(value) }
}

pub fn attribute(which: CUpointer_attribute, address: u64) -> Result<u64, CUresult> {
    let mut value = 0_u64;
    match status!(cuPointerGetAttribute((&raw mut value).cast(), which, address)) {
        CUDA_SUCCESS => Ok(value),
        status => Err(status),
    }
}

/// An export that `cudarc` does not declare.
pub fn export<T: Copy>(name: &str) -> T {
    // SAFETY: the tests give the type that `cuda.h` declares.
    unsafe { *culib().get::<T>(name).unwrap() }
}

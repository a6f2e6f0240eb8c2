//! An OpenCL program: built from SPIR-V, or loaded from the binary of an earlier build.

use std::ffi::{CStr, CString};
use std::ops::Range;
use std::ptr::{null, null_mut};

use super::Image;
use super::runtime::{Raw, Runtime, check, runtime};
use crate::error::{Result, accept, refusal};

/// An application's build flags are for Intel's GPU compiler, so none is passed on.
pub const OPTIONS: &CStr = c"";

const CL_PROGRAM_BINARY_SIZES: u32 = 0x1165;
const CL_PROGRAM_BINARIES: u32 = 0x1166;
const CL_PROGRAM_BUILD_LOG: u32 = 0x1183;

/// Each has its own copy of the variables.
pub struct Program {
    pub cl: &'static Runtime,
    pub raw: Raw,
}

impl Program {
    pub fn build(images: &[&Image]) -> Result<Self> {
        if let [image] = images {
            return Self::specialize(image)?.finish();
        }
        let (cl, mut code) = (runtime()?, 0);
        let compile = |image: &&Image| {
            let part = Self::specialize(image)?;
            // SAFETY: the program is live, and includes no headers.
            let code = unsafe {
                (cl.clCompileProgram)(
                    part.raw,
                    1,
                    &cl.device,
                    OPTIONS.as_ptr(),
                    0,
                    null(),
                    null(),
                    null(),
                    null(),
                )
            };
            part.judge(code)
        };
        let parts = images.iter().map(compile).collect::<Result<Vec<_>>>()?;
        let raws: Vec<_> = parts.iter().map(|part| part.raw).collect();
        let (count, options) = (raws.len() as u32, OPTIONS.as_ptr());
        // SAFETY: the parts are live and compiled.
        let raw = unsafe {
            (cl.clLinkProgram)(
                cl.context,
                1,
                &cl.device,
                options,
                count,
                raws.as_ptr(),
                null(),
                null(),
                &mut code,
            )
        };
        accept!(raw != 0, ModuleBuildFailure, "linking fails with OpenCL error {code}");
        Self { cl, raw }.judge(code)
    }

    pub fn load(binary: &[u8]) -> Result<Self> {
        let (cl, mut code) = (runtime()?, 0);
        let (size, bytes) = (binary.len(), binary.as_ptr());
        // SAFETY: there is one binary for the one device.
        let raw = unsafe {
            (cl.clCreateProgramWithBinary)(
                cl.context,
                1,
                &cl.device,
                &size,
                &bytes,
                null_mut(),
                &mut code,
            )
        };
        check(code, "a binary from SIM_CACHE")?;
        Self { cl, raw }.finish()
    }

    fn specialize(image: &Image) -> Result<Self> {
        let (cl, mut code, spirv) = (runtime()?, 0, &image.spirv);
        // SAFETY: the size is that of the image.
        let raw = unsafe {
            (cl.clCreateProgramWithIL)(cl.context, spirv.as_ptr(), spirv.len(), &mut code)
        };
        accept!(code == 0, ModuleBuildFailure, "the image is refused with OpenCL error {code}");
        let program = Self { cl, raw };
        for (id, value) in &image.constants {
            // SAFETY: the size is that of the value.
            let code = unsafe {
                (cl.clSetProgramSpecializationConstant)(raw, *id, value.len(), value.as_ptr())
            };
            check(code, format_args!("specialization constant {id}"))?;
        }
        Ok(program)
    }

    fn finish(self) -> Result<Self> {
        let Self { cl, raw } = self;
        // SAFETY: the program is live.
        self.judge(unsafe {
            (cl.clBuildProgram)(raw, 1, &cl.device, OPTIONS.as_ptr(), null(), null())
        })
    }

    /// Turns a failed step of the build into an error that holds the log.
    fn judge(self, code: i32) -> Result<Self> {
        if code == 0 {
            return Ok(self);
        }
        let (Self { cl, raw }, mut size) = (&self, 0);
        // SAFETY: the buffer has the size that the first call asks for.
        let log = unsafe {
            (cl.clGetProgramBuildInfo)(
                *raw,
                cl.device,
                CL_PROGRAM_BUILD_LOG,
                0,
                null_mut(),
                &mut size,
            );
            let mut log = vec![0; size];
            (cl.clGetProgramBuildInfo)(
                *raw,
                cl.device,
                CL_PROGRAM_BUILD_LOG,
                size,
                log.as_mut_ptr(),
                null_mut(),
            );
            log
        };
        let log = String::from_utf8_lossy(&log);
        let lines = log.trim_end_matches('\0').lines().filter(|line| !line.starts_with("remark:"));
        Err(refusal!(ModuleBuildFailure, "{}", Vec::from_iter(lines).join("\n")))
    }

    pub fn binary(&self) -> Result<Vec<u8>> {
        let ask = |what, word: &mut usize| {
            // SAFETY: with one device, both questions take one word: a size, or a buffer of it.
            let code = unsafe {
                (self.cl.clGetProgramInfo)(
                    self.raw,
                    what,
                    size_of::<usize>(),
                    (&raw mut *word).cast(),
                    null_mut(),
                )
            };
            check(code, "a program's binary")
        };
        let mut size = 0;
        ask(CL_PROGRAM_BINARY_SIZES, &mut size)?;
        let mut binary = vec![0; size];
        ask(CL_PROGRAM_BINARIES, &mut (binary.as_mut_ptr() as usize))?;
        Ok(binary)
    }

    pub fn variable(&self, name: &str) -> Option<Range<usize>> {
        let (cl, name, mut size, mut start) = (self.cl, CString::new(name).ok()?, 0, 0);
        // SAFETY: the program is built, and both results are writable.
        let code = unsafe {
            (cl.clGetDeviceGlobalVariablePointerINTEL)(
                cl.device,
                self.raw,
                name.as_ptr(),
                &mut size,
                &mut start,
            )
        };
        (code == 0 && start != 0).then_some(start..start + size)
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        // SAFETY: this is the only reference.
        unsafe { (self.cl.clReleaseProgram)(self.raw) };
    }
}

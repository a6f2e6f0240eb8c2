//! Runs kernels on the calling thread, by the extension `cl_intel_exec_by_local_thread`.
//!
//! The runtime's own pool has a thread for each core, so a few kernels that wait would stop all
//! others. And on its threads a fault could not be traced to a device.

use std::ffi::CString;
use std::ptr::{null, null_mut};
use std::sync::Arc;

use krec_image::level_zero::{ParameterKind, Signature};
use parking_lot::Mutex;

use super::local;
use super::opencl::Program;
use super::runtime::{Raw, Runtime, check};
use crate::error::{Result, complaint, require};
use crate::kernel::{Argument, State};

const CL_QUEUE_PROPERTIES: u64 = 0x1093;
const CL_QUEUE_THREAD_LOCAL_EXEC_ENABLE_INTEL: u64 = 1 << 31;
const CL_KERNEL_NUM_ARGS: u32 = 0x1191;
const CL_KERNEL_LOCAL_MEM_SIZE: u32 = 0x11b2;

/// The code of a kernel.
pub struct Function {
    pub name: String,
    /// The kind and the size of each.
    pub parameters: Vec<(ParameterKind, usize)>,
    pub required_group: Option<[u32; 3]>,
    /// The local memory that it declares itself.
    pub local_bytes: usize,
    entry: CString,
    program: Arc<Program>,
    /// An OpenCL kernel holds arguments, so each engine that runs this needs its own.
    spare: Mutex<Vec<Raw>>,
}

impl Function {
    pub(super) fn new(
        program: Arc<Program>,
        kernel: &krec_image::Kernel,
        signature: &Signature,
    ) -> Result<Self> {
        let sizes = kernel.parameters.iter().map(|parameter| parameter.size);
        let entry = CString::new(local::entry_name(&kernel.name, signature));
        let mut function = Self {
            name: kernel.name.clone(),
            parameters: signature.kinds.iter().copied().zip(sizes).collect(),
            required_group: kernel.required_block,
            local_bytes: 0,
            entry: entry.map_err(|cause| complaint!(InvalidKernelName, "{cause}"))?,
            program,
            spare: Mutex::default(),
        };
        let (cl, raw, mut count) = (function.program.cl, function.take()?, 0);
        function.spare.get_mut().push(raw);
        let local = &mut function.local_bytes;
        // SAFETY: each answer has the size that is given for it.
        let codes = unsafe {
            [
                (cl.clGetKernelInfo)(raw, CL_KERNEL_NUM_ARGS, 4, &mut count, null_mut()),
                (cl.clGetKernelWorkGroupInfo)(
                    raw,
                    cl.device,
                    CL_KERNEL_LOCAL_MEM_SIZE,
                    8,
                    local,
                    null_mut(),
                ),
            ]
        };
        codes.into_iter().try_for_each(|code| check(code, "a kernel's properties"))?;
        let agrees = count as usize == function.parameters.len();
        require!(agrees, Unknown, "OpenCL finds {count} parameters in {}", function.name);
        Ok(function)
    }

    fn take(&self) -> Result<Raw> {
        if let Some(raw) = self.spare.lock().pop() {
            return Ok(raw);
        }
        let mut code = 0;
        // SAFETY: the program is built.
        let raw = unsafe {
            (self.program.cl.clCreateKernel)(self.program.raw, self.entry.as_ptr(), &mut code)
        };
        check(code, format_args!("kernel {}", self.name))?;
        Ok(raw)
    }
}

impl Drop for Function {
    fn drop(&mut self) {
        for &raw in self.spare.get_mut().iter() {
            // SAFETY: no engine has it.
            unsafe { (self.program.cl.clReleaseKernel)(raw) };
        }
    }
}

/// An engine's OpenCL queue, made for its first kernel.
#[derive(Default)]
pub struct Runner(Option<Raw>);

impl Runner {
    fn queue(&mut self, cl: &Runtime) -> Result<Raw> {
        if let Some(queue) = self.0 {
            return Ok(queue);
        }
        let (properties, mut code) =
            ([CL_QUEUE_PROPERTIES, CL_QUEUE_THREAD_LOCAL_EXEC_ENABLE_INTEL, 0], 0);
        // SAFETY: the properties end in a zero.
        let queue = unsafe {
            (cl.clCreateCommandQueueWithProperties)(
                cl.context,
                cl.device,
                properties.as_ptr(),
                &mut code,
            )
        };
        check(code, "a queue")?;
        Ok(*self.0.insert(queue))
    }

    /// Returns when the kernel has ended.
    pub fn run(&mut self, function: &Function, state: &State, count: [u32; 3]) -> Result {
        let (cl, name) = (function.program.cl, &function.name);
        let (queue, kernel) = (self.queue(cl)?, function.take()?);
        let mut locals = 0..;
        for (index, argument) in (0..).zip(state.arguments.iter().flatten()) {
            // SAFETY: a value has the size that is given for it, and an address is not followed.
            let code = unsafe {
                match argument {
                    Argument::Value(bytes) => {
                        (cl.clSetKernelArg)(kernel, index, bytes.len(), bytes.as_ptr())
                    }
                    Argument::Pointer(address) => {
                        (cl.clSetKernelArgMemPointerINTEL)(kernel, index, *address)
                    }
                    Argument::Local(size) => {
                        let address =
                            local::buffer(locals.next().unwrap_or_default(), *size)?.to_ne_bytes();
                        (cl.clSetKernelArg)(kernel, index, address.len(), address.as_ptr())
                    }
                }
            };
            check(code, format_args!("argument {index} of {name}"))?;
        }
        let [offset, group] = [state.offset, state.group].map(|triple| triple.map(|n| n as usize));
        let global = [0, 1, 2].map(|axis| group[axis] * count[axis] as usize);
        let [offset, global, group] = [&offset, &global, &group].map(|triple| triple.as_ptr());
        // SAFETY: each array has three elements.
        let code = unsafe {
            (cl.clEnqueueNDRangeKernel)(queue, kernel, 3, offset, global, group, 0, null(), null())
        };
        function.spare.lock().push(kernel);
        check(code, format_args!("a launch of {name}"))
    }
}

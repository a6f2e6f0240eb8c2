//! The launch calls, as the recorder's neutral [`Launch`].

use std::ffi::{c_uint, c_void};
use std::sync::Arc;
use std::time::Duration;
use std::{ptr, slice};

use krec_capture::{Argument, Dim3, Shape};
use krec_device::cuda::Function;
use krec_device::cuda::attributes::{LaunchAttribute, LaunchConfig};
use krec_device::cuda::sys::{CUfunction, CUlibrary, CUmodule, CUstream};
use krec_device::{ErrorKind, Kernel};
use krec_image::Parameter;

use super::contexts::Context;
use super::functions::{Entry, Owner};
use super::{Cuda, array, recording, streams};
use crate::hook::{Call, Status};
use crate::recorder::backend::{self, Description, Failure, Launch};
use crate::recorder::image::Image;

type Values = *mut *mut c_void;

#[expect(clippy::too_many_arguments, reason = "these are the driver's")]
pub unsafe fn plain(
    call: &Call,
    function: CUfunction,
    grid_x: c_uint,
    grid_y: c_uint,
    grid_z: c_uint,
    block_x: c_uint,
    block_y: c_uint,
    block_z: c_uint,
    shared_bytes: c_uint,
    stream: CUstream,
    parameters: Values,
    extra: Values,
) -> Status {
    let (grid, block) = (Dim3([grid_x, grid_y, grid_z]), Dim3([block_x, block_y, block_z]));
    let config = LaunchConfig::new(Shape { grid, block, shared_bytes }, stream, &[]);
    // SAFETY: this is the same launch in the other call's terms.
    unsafe { configured(call, &config, function, parameters, extra) }
}

#[expect(clippy::too_many_arguments, reason = "these are the driver's")]
pub unsafe fn cooperative(
    call: &Call,
    function: CUfunction,
    grid_x: c_uint,
    grid_y: c_uint,
    grid_z: c_uint,
    block_x: c_uint,
    block_y: c_uint,
    block_z: c_uint,
    shared_bytes: c_uint,
    stream: CUstream,
    parameters: Values,
) -> Status {
    let (grid, block) = (Dim3([grid_x, grid_y, grid_z]), Dim3([block_x, block_y, block_z]));
    let attributes = [LaunchAttribute::COOPERATIVE];
    let config = LaunchConfig::new(Shape { grid, block, shared_bytes }, stream, &attributes);
    // SAFETY: this is the same launch in the other call's terms.
    unsafe { configured(call, &config, function, parameters, ptr::null_mut()) }
}

pub unsafe fn configured(
    call: &Call,
    config: *const LaunchConfig,
    function: CUfunction,
    parameters: Values,
    extra: Values,
) -> Status {
    // SAFETY: it is null or a configuration.
    let Some(config) = (unsafe { config.as_ref() }) else { return call.forward() };
    recording(call, |cuda| {
        let stream = streams::explicit(call, config.stream);
        cuda.recorder
            .launch(&CudaLaunch { cuda, config, stream, function, parameters, extra }, call)
    })
}

/// The arguments of a launch call, which last until it returns.
struct CudaLaunch<'a> {
    cuda: &'static Cuda,
    config: &'a LaunchConfig,
    stream: CUstream,
    function: CUfunction,
    parameters: Values,
    extra: Values,
}

impl Launch for CudaLaunch<'_> {
    fn handle(&self) -> usize {
        self.function.addr()
    }

    fn shape(&self) -> Shape {
        self.config.shape()
    }

    fn goes_into_graph(&self) -> bool {
        self.cuda.is_capturing(self.stream)
    }

    fn ordinal(&self) -> Option<u32> {
        let mut device = 0;
        // SAFETY: the driver writes one integer.
        unsafe { self.cuda.driver.cuCtxGetDevice(&mut device) }.ok().map(|()| device as u32)
    }

    fn identify(&self) -> (Arc<str>, Option<Arc<Image>>) {
        let Some(entry) = self.cuda.entry(self.function) else { return ("(unnamed)".into(), None) };
        (entry.name, self.cuda.functions.image(entry.owner))
    }

    fn context(&self) -> Result<Arc<dyn backend::Context>, Failure> {
        // Asking about the legacy stream is itself a use of it, which would spoil a graph.
        self.cuda.graphs.check_none()?;
        Ok(self.stream_context()?)
    }

    fn describe(&self) -> Result<Description, Failure> {
        let unseen = || Failure::Other("krec did not see its image being loaded".into());
        let entry = self.cuda.entry(self.function).ok_or_else(unseen)?;
        let owner = self.cuda.functions.owner(entry.owner).ok_or_else(unseen)?;
        let unreadable = |reason| Failure::Other(format!("its image cannot be read: {reason}"));
        let image = owner.image.clone().map_err(unreadable)?;
        let context = self.stream_context()?;
        let function = self.load(&context, &entry, &owner)?;

        let (contents, mut warnings) = (image.contents(&context.device), Vec::new());
        let layout = function.parameters().or_else(|error| {
            let kernel = contents.as_ref().ok().and_then(|contents| contents.kernel(&entry.name));
            kernel.map(|kernel| kernel.parameters.clone()).ok_or(error)
        })?;
        let mut globals = Vec::new();
        match &contents {
            Err(failure) => {
                warnings.push(format!("its image's globals are not captured: {failure}"))
            }
            Ok(contents) => {
                for global in contents.globals.iter().filter(|global| global.size > 0) {
                    match function.global(&global.name) {
                        Ok(range) => globals.push((global.clone(), range)),
                        // A string literal never changes, so the loader's copy serves.
                        Err(_) if global.name.starts_with("$str") => {}
                        Err(error) if error.kind == ErrorKind::NotFound => warnings.push(format!(
                            "the driver does not say where the global {} is, so it is not captured",
                            global.name
                        )),
                        Err(error) => return Err(error.into()),
                    }
                }
            }
        }

        let mut attributes = function.attributes()?;
        // SAFETY: the configuration has that many attributes.
        let given = unsafe { array(self.config.attributes, self.config.attribute_count) };
        for recorded in given.iter().filter_map(LaunchAttribute::record) {
            recorded.map_or_else(
                |warning| warnings.push(warning),
                |attribute| attributes.push(attribute),
            );
        }
        let missing = || Failure::Other("it was launched without its arguments".into());
        let arguments = self.arguments(&layout).ok_or_else(missing)?;
        Ok(Description { image, arguments, attributes, globals, warnings })
    }

    fn wait(&self, timeout: Duration) -> krec_device::Result<()> {
        let context = self.stream_context()?;
        let _entered = context.device.enter()?;
        // SAFETY: the application has just used the stream, and no capture can have begun since.
        let mark = unsafe { context.device.mark(self.stream) }?;
        mark.wait(timeout).inspect_err(|_| context.streams.lock().keep(mark))
    }
}

impl CudaLaunch<'_> {
    /// The context in which the kernel runs. For a `CUkernel` it need not be the current one.
    fn stream_context(&self) -> krec_device::Result<Arc<Context>> {
        let mut handle = ptr::null_mut();
        // SAFETY: the application passes this stream to the driver too, which names its context.
        unsafe {
            self.cuda.driver.cuStreamGetCtx(self.stream, &mut handle)?;
            self.cuda.context(handle)
        }
    }

    /// The function and its module in `context`.
    fn load<'a>(
        &self,
        context: &'a Context,
        entry: &Entry,
        owner: &Owner,
    ) -> krec_device::Result<Function<'a>> {
        let (_entered, driver) = (context.device.enter()?, &self.cuda.driver);
        let (mut module, mut function) = (entry.owner as CUmodule, self.function);
        // SAFETY: the handles are the application's, and its unloads are held during a capture.
        unsafe {
            if let Some(library) = owner.library {
                driver.cuLibraryGetModule(&mut module, library as CUlibrary)?;
            }
            if entry.context.is_none() {
                driver.cuKernelGetFunction(&mut function, self.function.cast())?;
            }
            Function::new(&context.device, module, function)
        }
    }

    /// The values, from `kernelParams` or from `extra`.
    fn arguments(&self, layout: &[Parameter]) -> Option<Vec<Argument>> {
        let packed = self.packed_arguments();
        let argument = |(index, &Parameter { offset, size }): (usize, &Parameter)| {
            let mut bytes = match packed {
                Some(packed) => packed.iter().skip(offset).take(size).copied().collect(),
                None if self.parameters.is_null() => return None,
                // SAFETY: the driver reads the same bytes, one value for each parameter.
                None => unsafe {
                    let value = ptr::NonNull::new(*self.parameters.add(index))?;
                    slice::from_raw_parts(value.as_ptr().cast::<u8>(), size).to_vec()
                },
            };
            bytes.resize(size, 0);
            Some(Argument { offset, bytes, pointers: Vec::new() })
        };
        layout.iter().enumerate().map(argument).collect()
    }

    /// The buffer that `extra` names. It is a list of keys and values, which a null key ends.
    fn packed_arguments(&self) -> Option<&[u8]> {
        const BUFFER_POINTER: usize = 1;
        const BUFFER_SIZE: usize = 2;
        let (mut pair, mut buffer, mut size) = (self.extra, None, None);
        // SAFETY: the driver reads the same list, and the same buffer.
        unsafe {
            while !pair.is_null() && !(*pair).is_null() {
                match (*pair).addr() {
                    BUFFER_POINTER => buffer = ptr::NonNull::new(*pair.add(1)),
                    BUFFER_SIZE => size = (*pair.add(1)).cast::<usize>().as_ref(),
                    _ => return None,
                }
                pair = pair.add(2);
            }
            Some(slice::from_raw_parts(buffer?.as_ptr().cast(), *size?))
        }
    }
}

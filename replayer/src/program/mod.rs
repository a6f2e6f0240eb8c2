//! The code and the arguments of a replay: read, fitted to a device, loaded and launched.

use std::path::PathBuf;
use std::time::Duration;

use krec_capture::store::StoreReader;
use krec_capture::{Api, Capture, Descriptor, Dim3, Shape, printable};
use krec_device::{Device, ErrorKind, Kernel, Launch};
use serde::{Deserialize, Serialize};

use crate::memory::Memory;
use crate::{Error, Options, Result};

/// The least time that a copy gets: a short `--timeout` is meant for the kernel.
const COPY_TIMEOUT: Duration = Duration::from_secs(60);

/// Other code to run in the place of the recorded kernel.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Code {
    /// A program image, or the descriptor of another capture.
    pub file: PathBuf,
    /// The kernel in it, if its name is not the recorded one.
    pub entry: Option<String>,
}

impl Code {
    /// The capture that `file` is, or `None` if it is a plain image.
    pub fn capture(&self) -> Result<Option<Capture>> {
        match Capture::open(&self.file) {
            Err(krec_capture::Error::NotACapture(_)) => Ok(None),
            opened => Ok(Some(opened?)),
        }
    }
}

/// What is to be launched, as far as that is known without a device.
pub struct Source {
    descriptor: Descriptor,
    parts: Vec<Vec<u8>>,
}

/// What is to be launched, checked against what its image says for one device.
pub struct Program {
    /// The capture's, with the vendor, kernel, shape, attributes, arguments and globals to use.
    pub descriptor: Descriptor,
    parts: Vec<Vec<u8>>,
    pub declared: Option<krec_image::Kernel>,
    pub warnings: Vec<String>,
}

pub fn open_device(api: Api, options: &Options) -> Result<Box<dyn Device>> {
    Ok(krec_device::open(api, options.device, options.timeout.max(COPY_TIMEOUT))?)
}

impl Source {
    pub fn read(recorded: &Descriptor, store: &StoreReader, options: &Options) -> Result<Self> {
        if options.image.is_some() {
            return Err(Error::Input("this build runs only the recorded image".into()));
        }
        let parts = recorded.image.parts.iter().map(|&part| store.read_blob(part));
        Ok(Self {
            descriptor: recorded.clone(),
            parts: parts.collect::<krec_capture::Result<_>>()?,
        })
    }

    pub fn api(&self) -> Api {
        self.descriptor.api
    }

    pub fn fit(self, device: &dyn Device) -> Result<Program> {
        let Self { descriptor, parts } = self;
        let declared = declaration(device, &slices(&parts), &descriptor)?;
        Ok(Program { descriptor, parts, declared, warnings: Vec::new() })
    }
}

impl Program {
    pub fn load<'a>(&self, device: &'a dyn Device) -> Result<Box<dyn Kernel + 'a>> {
        let Descriptor { image, kernel, .. } = &self.descriptor;
        (device.load(&slices(&self.parts), &image.options, kernel))
            .map_err(|error| cannot_load(&error, device, &self.descriptor))
    }

    /// The launch, with its pointers following `memory`, and how many of those changed.
    pub fn launch(&self, shape: Shape, memory: &mut Memory) -> (Launch, u64) {
        let Descriptor { mut arguments, mut attributes, .. } = self.descriptor.clone();
        let relocated = memory.relocation.apply_to_arguments(&mut arguments)
            + memory.handles.apply_to_arguments(&mut arguments);
        for address in attributes.iter_mut().filter_map(|attribute| attribute.address.as_mut()) {
            *address = memory.relocation.apply(*address);
        }
        (Launch { shape, arguments, attributes }, relocated)
    }

    /// Why the device has answered `shape` with `error`.
    pub fn refusal(&self, error: &krec_device::Error, shape: Shape, kernel: &dyn Kernel) -> Error {
        let required = self.declared.as_ref().and_then(|kernel| kernel.required_block).map(Dim3);
        let reason = (required.filter(|&required| required != shape.block))
            .map(|required| format!("the kernel was compiled for a block of exactly {required}"))
            .or_else(|| kernel.limits().ok()?.broken_by(shape));
        Error::Shape(format!("the device refuses {shape}: {}", reason.unwrap_or(error.to_string())))
    }
}

fn slices(parts: &[Vec<u8>]) -> Vec<&[u8]> {
    parts.iter().map(Vec::as_slice).collect()
}

/// What the image says of the kernel, checked against the recorded arguments. An image that only
/// the driver can read says nothing; the arguments then have the layout that the driver gave.
fn declaration(
    device: &dyn Device,
    parts: &[&[u8]],
    descriptor: &Descriptor,
) -> Result<Option<krec_image::Kernel>> {
    let elsewhere = device.info().architecture != descriptor.device.architecture;
    let contents = match device.inspect(parts) {
        Ok(contents) => contents,
        Err(error) if error.kind == ErrorKind::WrongArchitecture && elsewhere => {
            return Err(cannot_load(&error, device, descriptor));
        }
        Err(_) => return Ok(None),
    };
    let Some(declared) = contents.kernel(&descriptor.kernel) else { return Ok(None) };
    let recorded: Vec<_> =
        descriptor.arguments.iter().map(|argument| argument.bytes.len()).collect();
    let wanted: Vec<_> = declared.parameters.iter().map(|parameter| parameter.size).collect();
    if recorded != wanted {
        return Err(Error::Input(format!(
            "it is damaged: its arguments have {recorded:?} bytes, and the kernel takes {wanted:?}"
        )));
    }
    Ok(Some(declared.clone()))
}

fn cannot_load(error: &krec_device::Error, device: &dyn Device, descriptor: &Descriptor) -> Error {
    let (then, now) = (printable(&descriptor.device.architecture, 40), &device.info().architecture);
    match error.kind {
        ErrorKind::WrongArchitecture => Error::Machine(format!(
            "it was recorded on {then}, and its image has no code for this device's {now}"
        )),
        ErrorKind::NotFound => Error::Input(format!(
            "it is damaged: its image has no kernel {}",
            printable(&descriptor.kernel, 100)
        )),
        _ => Error::Machine(format!(
            "the driver cannot load its image, recorded on {then}, for {now}: {error}"
        )),
    }
}

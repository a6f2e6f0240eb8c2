//! Level Zero's images: SPIR-V, Intel's native zebin, and archives of the two.
//!
//! Level Zero tells neither the size of a kernel's parameters nor that of a specialization
//! constant, and does not list a module's variables, so all of that is read from the image.

mod budget;
mod signature;
mod spirv;

use std::collections::{BTreeMap, HashMap};

pub use signature::{ParameterKind, Signature};

use crate::{Contents, Error, Result};

/// What an image declares.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Module {
    /// Its kernels and variables. Each variable has the name that `zeModuleGetGlobalPointer` takes.
    pub contents: Contents,
    /// What else is known of each kernel, by its name.
    pub signatures: HashMap<String, Signature>,
    /// The bytes of each specialization constant, by its `SpecId`. A bool takes one.
    pub constant_sizes: BTreeMap<u32, usize>,
}

/// Reads an image that `zeModuleCreate` takes.
pub fn read(image: &[u8]) -> Result<Module> {
    if spirv::is_spirv(image) {
        spirv::read(image)
    } else {
        Err(Error::WrongFormat { expected: "SPIR-V" })
    }
}

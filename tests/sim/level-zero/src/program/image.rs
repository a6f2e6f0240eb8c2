//! One image of a module, copied from the application.

use std::ffi::CString;

use krec_image::level_zero;
use object::{Object, ObjectSection};

use super::linkage::Linkage;
use super::{local, words};
use crate::abi::In;
use crate::error::{Result, refusal};

/// What the application passes for one image.
pub struct Source<'call> {
    pub is_native: bool,
    pub bytes: &'call [u8],
    pub flags: String,
    /// The id of each specialization constant, and where its value is.
    pub constants: Vec<(u32, In<u8>)>,
}

pub struct Image {
    /// What OpenCL is given.
    pub spirv: Vec<u8>,
    pub constants: Vec<(u32, Vec<u8>)>,
    pub declared: level_zero::Module,
    /// The application keeps pointers to these.
    pub kernel_names: Vec<CString>,
    pub linkage: Linkage,
    /// Whether `zeModuleGetGlobalPointer` finds variables that have no name for the host.
    pub exports_variables: bool,
}

impl Image {
    pub fn new(source: Source) -> Result<Self> {
        let invalid = |why: &dyn std::fmt::Display| match source.is_native {
            true => refusal!(InvalidNativeBinary, "{why}"),
            false => refusal!(ModuleBuildFailure, "{why}"),
        };
        let spirv =
            if source.is_native { embedded_spirv(source.bytes) } else { Some(source.bytes) };
        let spirv = spirv.ok_or_else(|| invalid(&"only a zebin with a .spv section can run"))?;
        if !spirv.starts_with(&spirv::MAGIC_NUMBER.to_le_bytes()) {
            return Err(invalid(&"the image is not SPIR-V"));
        }
        let declared = level_zero::read(spirv).map_err(|cause| invalid(&cause))?;

        let mut constants = Vec::new();
        // Machine code has its constants built in.
        for (id, value) in source.constants.iter().filter(|_| !source.is_native) {
            let size = declared.constant_sizes.get(id);
            let size =
                size.ok_or_else(|| invalid(&format!("there is no specialization constant {id}")))?;
            constants.push((*id, value.slice(*size)?.to_vec()));
        }
        let exporting =
            |flag| matches!(flag, "-ze-take-global-address" | "-cl-take-global-address");
        let exports_variables = source.is_native || source.flags.split_whitespace().any(exporting);
        let kernels = declared.contents.kernels.iter();
        let kernel_names = kernels.filter_map(|kernel| CString::new(&*kernel.name).ok()).collect();
        let words = words::words(spirv);
        let linkage = Linkage::read(&words);
        let words = local::guard(&words, &declared.signatures).unwrap_or(words);
        Ok(Self {
            spirv: words.into_iter().flat_map(u32::to_le_bytes).collect(),
            constants,
            declared,
            kernel_names,
            linkage,
            exports_variables,
        })
    }
}

fn embedded_spirv(zebin: &[u8]) -> Option<&[u8]> {
    let file = object::File::parse(zebin).ok()?;
    file.section_by_name(".ze_info")?;
    file.section_by_name(".spv")?.data().ok()
}

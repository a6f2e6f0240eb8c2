//! Level Zero, as `krec doctor` sees it.

use krec_capture::Api;
use rspirv::binary::Assemble;
use rspirv::dr::{Builder, Error, Operand};
use rspirv::spirv::{
    AddressingModel, BuiltIn, Capability, Decoration, ExecutionModel, FunctionControl, MemoryModel,
    StorageClass,
};

use super::Recipe;
use super::abi::ZE_MODULE_FORMAT_IL_SPIRV;
use crate::ErrorKind;
use crate::checkup::self_test::KERNEL;
use crate::checkup::{Advice, Vendor, render_nodes};

pub(crate) const VENDOR: Vendor = Vendor {
    api: Api::LevelZero,
    sonames: || super::SONAMES.into(),
    driver_below: Some(c"libze_intel_gpu.so.1"),
    count: || super::start().map(|(_, gpus)| gpus.len() as u32),
    open: |ordinal, timeout| Ok(Box::new(super::open(ordinal, timeout)?.reserving_singly())),
    image: |_, _| spirv().map_err(|error| ErrorKind::BadImage.because(error.to_string())),
    options: || {
        Recipe::options(&[Recipe { format: ZE_MODULE_FORMAT_IL_SPIRV, ..Recipe::default() }])
    },
    nodes: || render_nodes("0x8086"),
    masks: &["ZE_AFFINITY_MASK"],
    no_cache: ("NEO_CACHE_PERSISTENT", "0"),
    advice: Advice {
        install: "install the Level Zero loader and Intel's GPU driver, or put the folder of \
                  libze_loader.so.1 and libze_intel_gpu.so.1 on LD_LIBRARY_PATH",
        no_nodes: "load the i915 or xe kernel module, as /dev/dri has no Intel GPU; start a \
                   container with --device /dev/dri",
        investigate: "see what ZE_ENABLE_LOADER_DEBUG_TRACE=1 makes the loader say, and whether \
                      this release of Intel's driver supports the GPU",
        virtual_memory: "use a newer release of Intel's GPU driver",
        compiler: "reinstall krec",
    },
};

/// The kernel in SPIR-V 1.0, which every driver takes.
fn spirv() -> Result<Vec<u8>, Error> {
    let mut b = Builder::new();
    b.set_version(1, 0);
    for capability in [Capability::Addresses, Capability::Kernel, Capability::Int64] {
        b.capability(capability);
    }
    b.ext_inst_import("OpenCL.std");
    b.memory_model(AddressingModel::Physical64, MemoryModel::OpenCL);
    let (void, int, long) = (b.type_void(), b.type_int(32, 0), b.type_int(64, 0));
    let (three, triple) = (b.constant_bit32(int, 3), b.type_vector(long, 3));
    let to_triple = b.type_pointer(None, StorageClass::Input, triple);
    let to_int = b.type_pointer(None, StorageClass::CrossWorkgroup, int);
    let signature = b.type_function(void, [to_int]);
    let place = b.variable(to_triple, None, StorageClass::Input, None);
    b.decorate(place, Decoration::BuiltIn, [Operand::BuiltIn(BuiltIn::GlobalInvocationId)]);
    b.decorate(place, Decoration::Constant, []);

    let kernel = b.begin_function(void, None, FunctionControl::NONE, signature)?;
    let data = b.function_parameter(to_int)?;
    b.begin_block(None)?;
    let indices = b.load(triple, None, place, None, [])?;
    let index = b.composite_extract(long, None, indices, [0])?;
    let element = b.in_bounds_ptr_access_chain(to_int, None, data, index, [])?;
    let (old, short) = (b.load(int, None, element, None, [])?, b.u_convert(int, None, index)?);
    let tripled = b.i_mul(int, None, old, three)?;
    let new = b.i_add(int, None, tripled, short)?;
    b.store(element, new, None, [])?;
    b.ret()?;
    b.end_function()?;
    b.entry_point(ExecutionModel::Kernel, kernel, KERNEL, [place]);
    Ok(b.module().assemble().into_iter().flat_map(u32::to_le_bytes).collect())
}

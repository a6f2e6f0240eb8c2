//! The CUDA calls on arrays, textures and other objects whose handles kernels take.

use krec_device::cuda::Driver;
use krec_device::cuda::sys::*;

use crate::cuda::LIBRARY;
use crate::hook::{Status, hooks};
use crate::streamed::unhandled;

hooks! {
    vendor Driver, library LIBRARY, missing CUresult::CUDA_ERROR_NOT_FOUND as Status;

    typed {}

    opaque {
        [
            cuArray3DCreate, cuArray3DCreate_v2, cuArrayCreate, cuArrayCreate_v2,
            cuExternalMemoryGetMappedMipmappedArray, cuMemMapArrayAsync, cuMemMapArrayAsync_ptsz,
            cuMipmappedArrayCreate, cuModuleGetSurfRef, cuModuleGetTexRef, cuSurfObjectCreate,
            cuTexObjectCreate
        ] => unhandled::texture;
        [
            cuTensorMapEncodeIm2col, cuTensorMapEncodeIm2colWide, cuTensorMapEncodeTiled
        ] => unhandled::tensor_map;
    }

    watched {}
}

//! The HIP calls on arrays, textures and other objects whose handles kernels take.

use krec_device::hip::Rocm;
use krec_device::hip::abi::*;

use crate::hip::LIBRARY;
use crate::hook::hooks;
use crate::streamed::unhandled;

hooks! {
    vendor Rocm, library LIBRARY, missing hipErrorNotFound;

    typed {}

    opaque {
        [
            hipArray3DCreate, hipArrayCreate, hipBindTexture, hipBindTexture2D,
            hipBindTextureToArray, hipBindTextureToMipmappedArray, hipCreateSurfaceObject,
            hipCreateTextureObject, hipMalloc3DArray, hipMallocArray, hipMallocMipmappedArray,
            hipMemMapArrayAsync, hipMipmappedArrayCreate, hipModuleGetTexRef, hipTexObjectCreate,
            hipExternalMemoryGetMappedMipmappedArray,
            _Z22hipCreateSurfaceObjectPP13__hip_surfacePK15hipResourceDesc
        ] => unhandled::texture;
    }

    watched {}
}

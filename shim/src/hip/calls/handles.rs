//! The HIP calls on arrays, textures and other objects whose handles kernels take.

use std::ffi::c_void;

use krec_device::hip::Rocm;
use krec_device::hip::abi::*;

use crate::hip::LIBRARY;
use crate::hook::hooks;
use crate::recorder::handles::{Kind, References};
use crate::streamed::objects;

hooks! {
    vendor Rocm, library LIBRARY, missing hipErrorNotFound;

    typed {
        [hipCreateTextureObject, hipTexObjectCreate](
            texture: *mut u64, resource: *const c_void, sampling: *const c_void, view: *const c_void
        ) => objects::create_opaque{Kind::Texture, texture};
        [
            hipCreateSurfaceObject, _Z22hipCreateSurfaceObjectPP13__hip_surfacePK15hipResourceDesc
        ](surface: *mut u64, resource: *const c_void)
            => objects::create_opaque{Kind::Surface, surface};
        [hipDestroyTextureObject, hipTexObjectDestroy](texture: u64)
            => objects::destroy{Kind::Texture, texture};
        [
            hipDestroySurfaceObject, _Z23hipDestroySurfaceObjectP13__hip_surface
        ](surface: u64) => objects::destroy{Kind::Surface, surface};
    }

    opaque {
        [
            hipBindTexture, hipBindTexture2D, hipBindTextureToArray,
            hipBindTextureToMipmappedArray, hipModuleGetTexRef
        ] => |call| objects::reference(call, References::InGlobals);
    }

    watched {}
}

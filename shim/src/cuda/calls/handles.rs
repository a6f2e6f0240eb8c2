//! The CUDA calls on arrays, textures and other objects whose handles kernels take.

use std::ffi::{c_int, c_uint, c_void};

use krec_device::cuda::Driver;
use krec_device::cuda::handles::textures::{Resource, Sampling, View};
use krec_device::cuda::sys::*;

use crate::cuda::tensor_maps::{self, Given};
use crate::cuda::{LIBRARY, textures};
use crate::hook::{Status, hooks};
use crate::recorder::handles::{Kind, MapBytes, References};
use crate::streamed::objects;

hooks! {
    vendor Driver, library LIBRARY, missing CUresult::CUDA_ERROR_NOT_FOUND as Status;

    typed {
        [cuTensorMapEncodeTiled](
            map: *mut MapBytes, data_type: c_uint, rank: c_uint, address: u64, sizes: *const u64,
            strides: *const u64, tile: *const u32, steps: *const u32,
            interleave: c_uint, swizzle: c_uint, promotion: c_uint, fill: c_uint
        ) => tensor_maps::tiled{
            Given {
                map, data_type, rank, address, sizes, strides, steps,
                modes: [interleave, swizzle, promotion, fill],
            },
            tile
        };
        [cuTensorMapEncodeIm2col](
            map: *mut MapBytes, data_type: c_uint, rank: c_uint, address: u64, sizes: *const u64,
            strides: *const u64, lower: *const c_int, upper: *const c_int,
            channels: c_uint, pixels: c_uint, steps: *const u32,
            interleave: c_uint, swizzle: c_uint, promotion: c_uint, fill: c_uint
        ) => tensor_maps::im2col{
            Given {
                map, data_type, rank, address, sizes, strides, steps,
                modes: [interleave, swizzle, promotion, fill],
            },
            [lower, upper], channels, pixels
        };
        [cuTensorMapEncodeIm2colWide](
            map: *mut MapBytes, data_type: c_uint, rank: c_uint, address: u64, sizes: *const u64,
            strides: *const u64, lower: c_int, upper: c_int,
            channels: c_uint, pixels: c_uint, steps: *const u32,
            interleave: c_uint, mode: c_uint, swizzle: c_uint, promotion: c_uint, fill: c_uint
        ) => tensor_maps::im2col_wide{
            Given {
                map, data_type, rank, address, sizes, strides, steps,
                modes: [interleave, swizzle, promotion, fill],
            },
            [lower, upper], [channels, pixels, mode]
        };
        [cuTensorMapReplaceAddress](map: *mut MapBytes, address: u64)
            => tensor_maps::replace_address;

        [cuArrayCreate_v2, cuArray3DCreate_v2](array: *mut u64, shape: *const c_void)
            => textures::create_array{array};
        [cuArrayDestroy](array: u64) => textures::destroy_array;
        [cuTexObjectCreate](
            texture: *mut u64, resource: *const Resource, sampling: *const Sampling,
            view: *const View
        ) => textures::create_texture;
        [cuSurfObjectCreate](surface: *mut u64, resource: *const Resource)
            => textures::create_surface;
        [cuTexObjectDestroy](texture: u64) => objects::destroy{Kind::Texture, texture};
        [cuSurfObjectDestroy](surface: u64) => objects::destroy{Kind::Surface, surface};
    }

    opaque {
        [cuModuleGetSurfRef, cuModuleGetTexRef]
            => |call| objects::reference(call, References::InCode);
    }

    watched {}
}

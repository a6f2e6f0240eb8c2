//! The recipes of texture and surface objects: the descriptions that they were created from.
//!
//! The structs are those of `cuda.h` with integers for its enums, as a capture may hold any value.

use std::mem::offset_of;
use std::ptr;

use krec_capture::{Address, Attribute};

use super::{HandleCalls, damaged};
use crate::Result;
use crate::cuda::sys::{self, CUresourcetype::*};

pub(super) const TEXTURE: &str = "texture";
pub(super) const SURFACE: &str = "surface";

const ARRAY: u32 = CU_RESOURCE_TYPE_ARRAY as u32;
const LINEAR: u32 = CU_RESOURCE_TYPE_LINEAR as u32;
const PITCHED: u32 = CU_RESOURCE_TYPE_PITCH2D as u32;

/// `CUDA_RESOURCE_DESC`.
#[repr(C)]
#[derive(Default)]
pub struct Resource {
    kind: u32,
    /// An array, or an address.
    memory: u64,
    format: u32,
    channels: u32,
    /// The bytes of linear memory; or a width, a height and a pitch.
    sizes: [u64; 3],
    reserved: [u32; 22],
    flags: u32,
}

/// `CUDA_TEXTURE_DESC`, whose fields all have 32 bits.
#[repr(C)]
pub struct Sampling {
    fields: [u32; 14],
    reserved: [u32; 12],
}

/// `CUDA_RESOURCE_VIEW_DESC`.
#[repr(C)]
pub struct View {
    format: u32,
    sizes: [u64; 3],
    levels_and_layers: [u32; 4],
    reserved: [u32; 16],
}

const _: () = {
    assert!(size_of::<Resource>() == size_of::<sys::CUDA_RESOURCE_DESC>());
    assert!(offset_of!(Resource, flags) == offset_of!(sys::CUDA_RESOURCE_DESC, flags));
    assert!(size_of::<Sampling>() == size_of::<sys::CUDA_TEXTURE_DESC>());
    assert!(offset_of!(Sampling, reserved) == offset_of!(sys::CUDA_TEXTURE_DESC, reserved));
    assert!(size_of::<View>() == size_of::<sys::CUDA_RESOURCE_VIEW_DESC>());
    assert!(offset_of!(View, reserved) == offset_of!(sys::CUDA_RESOURCE_VIEW_DESC, reserved));
};

impl Resource {
    /// The array that it describes, if it is a plain one.
    pub fn array(&self) -> Option<u64> {
        (self.kind == ARRAY).then_some(self.memory)
    }

    /// The recipe of a texture object over it, unless it is a mipmapped array.
    pub fn texture(&self, sampling: &Sampling, view: Option<&View>) -> Option<Attribute> {
        let Self { kind, format, channels, sizes: [width, height, pitch], .. } = *self;
        // The rest of the union may hold anything.
        let layout = match kind {
            ARRAY => [0; 5],
            LINEAR => [format.into(), channels.into(), width, 0, 0],
            PITCHED => [format.into(), channels.into(), width, height, pitch],
            _ => return None,
        };
        let mut values = vec![kind.into()];
        values.extend(layout.into_iter().chain(sampling.fields.map(u64::from)));
        if let Some(view) = view {
            values.push(view.format.into());
            values.extend(view.sizes.into_iter().chain(view.levels_and_layers.map(u64::from)));
        }
        let recipe = Attribute::with_values(TEXTURE, values.into_iter().map(u64::cast_signed));
        Some(Attribute { address: (kind != ARRAY).then_some(Address(self.memory)), ..recipe })
    }

    /// The recipe of a surface object over it, if it is a plain array.
    pub fn surface(&self) -> Option<Attribute> {
        self.array().map(|_| Attribute::with_values(SURFACE, []))
    }
}

fn descriptions(
    recipe: &Attribute,
    array: Option<u64>,
) -> Option<(Resource, Sampling, Option<View>)> {
    let (&[kind, format, channels, width, height, pitch], rest) =
        recipe.values.split_first_chunk()?;
    let (fields, view) = rest.split_first_chunk()?;
    let memory = match kind as u32 {
        ARRAY => array?,
        LINEAR | PITCHED => recipe.address?.0,
        _ => return None,
    };
    let [kind, format, channels] = [kind, format, channels].map(|it| it as u32);
    let sizes = [width, height, pitch].map(i64::cast_unsigned);
    let view = match *view {
        [] => None,
        [format, width, height, depth, first_level, last_level, first_layer, last_layer] => {
            Some(View {
                format: format as u32,
                sizes: [width, height, depth].map(i64::cast_unsigned),
                levels_and_layers: [first_level, last_level, first_layer, last_layer]
                    .map(|it| it as u32),
                reserved: [0; 16],
            })
        }
        _ => return None,
    };
    let resource = Resource { kind, memory, format, channels, sizes, ..Resource::default() };
    Some((resource, Sampling { fields: fields.map(|it| it as u32), reserved: [0; 12] }, view))
}

/// Creates a texture object in the current context.
pub(super) fn texture(calls: &HandleCalls, recipe: &Attribute, array: Option<u64>) -> Result<u64> {
    let (resource, sampling, view) = descriptions(recipe, array).ok_or_else(|| damaged(recipe))?;
    let (view, mut texture) = (view.as_ref().map_or(ptr::null(), ptr::from_ref), 0);
    // SAFETY: the only handle in the descriptions is a live array, and the driver checks the rest.
    unsafe { calls.cuTexObjectCreate(&mut texture, &resource, &sampling, view) }?;
    Ok(texture)
}

/// Creates a surface object in the current context.
pub(super) fn surface(calls: &HandleCalls, recipe: &Attribute, array: Option<u64>) -> Result<u64> {
    let (memory, mut surface) = (array.ok_or_else(|| damaged(recipe))?, 0);
    let resource = Resource { kind: ARRAY, memory, ..Resource::default() };
    // SAFETY: the array is alive.
    unsafe { calls.cuSurfObjectCreate(&mut surface, &resource) }?;
    Ok(surface)
}

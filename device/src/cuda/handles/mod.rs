//! CUDA's tensor maps, textures, surfaces and arrays: their recipes, and making them again.

mod arrays;
mod calls;
pub mod tensor_maps;
pub mod textures;

use std::sync::OnceLock;

pub use arrays::{Array, ArrayShape};
pub use calls::HandleCalls;
use krec_capture::{Address, Attribute, Size};

use super::{Context, SONAMES};
use crate::handles::{ArrayId, HandleMaker};
use crate::streams::StreamDevice;
use crate::{Error, ErrorKind, Result, table};

/// Makes handles in a context that krec has opened.
pub(super) struct Maker<'a> {
    context: &'a Context,
    calls: &'static HandleCalls,
    arrays: Vec<Array>,
    textures: Vec<u64>,
    surfaces: Vec<u64>,
}

impl<'a> Maker<'a> {
    pub fn new(context: &'a Context) -> Result<Self> {
        static LOADED: OnceLock<Result<HandleCalls>> = OnceLock::new();
        // SAFETY: these are the driver's exports, and it is never unloaded.
        let load = || table::load("CUDA driver", SONAMES).map(|it| unsafe { HandleCalls::new(it) });
        let calls = LOADED.get_or_init(load).as_ref().map_err(Clone::clone)?;
        let (arrays, textures, surfaces) = Default::default();
        Ok(Self { context, calls, arrays, textures, surfaces })
    }
}

impl HandleMaker for Maker<'_> {
    fn create_array(&mut self, recipe: &Attribute, size: Size) -> Result<ArrayId> {
        let shape = ArrayShape::from_recipe(recipe).filter(|shape| shape.size() == Some(size));
        let _entered = self.context.enter()?;
        self.arrays.push(Array::create(self.calls, shape.ok_or_else(|| damaged(recipe))?)?);
        Ok(ArrayId(self.arrays.len() - 1))
    }

    fn fill_array(&self, array: ArrayId, from: Address) -> Result<()> {
        self.arrays[array.0].fill(self.context, from)
    }

    fn copy_array(&self, array: ArrayId, to: Address) -> Result<()> {
        self.arrays[array.0].copy(self.context, to)
    }

    fn create(&mut self, recipe: &Attribute, array: Option<ArrayId>) -> Result<Vec<u8>> {
        let (_entered, array) = (self.context.enter()?, array.map(|it| self.arrays[it.0].handle));
        let (made, number) = match &*recipe.name {
            textures::TEXTURE => (&mut self.textures, textures::texture(self.calls, recipe, array)),
            textures::SURFACE => (&mut self.surfaces, textures::surface(self.calls, recipe, array)),
            _ => return tensor_maps::encode(self.calls, recipe),
        };
        made.push(number.clone()?);
        Ok(number?.to_le_bytes().into())
    }
}

impl Drop for Maker<'_> {
    fn drop(&mut self) {
        let Ok(_entered) = self.context.enter() else { return };
        // SAFETY: krec made all of these, and no kernel is running.
        unsafe {
            self.textures.iter().for_each(|&it| _ = self.calls.cuTexObjectDestroy(it));
            self.surfaces.iter().for_each(|&it| _ = self.calls.cuSurfObjectDestroy(it));
            self.arrays.iter().for_each(|it| _ = self.calls.cuArrayDestroy(it.handle));
        }
    }
}

fn damaged(recipe: &Attribute) -> Error {
    ErrorKind::Other.because(format!("the recipe {:?} is damaged", recipe.name))
}

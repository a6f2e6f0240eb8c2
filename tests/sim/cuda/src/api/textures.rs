//! Texture and surface objects. Each gets the lowest free number from `SIM_FIRST_OBJECT` on.

use krec_sim_ptx::{Addressing, Texels};

use super::arrays::{SURFACE_LDST, channel_bytes};
use super::prelude::*;
use crate::driver::Driver;
use crate::limits::ALIGNMENT;
use crate::memory::Place;
use crate::objects::{Array, Objects};

constants!(CUresourcetype:
    CU_RESOURCE_TYPE_ARRAY, CU_RESOURCE_TYPE_MIPMAPPED_ARRAY, CU_RESOURCE_TYPE_LINEAR,
    CU_RESOURCE_TYPE_PITCH2D);
constants!(CUaddress_mode: CU_TR_ADDRESS_MODE_WRAP, CU_TR_ADDRESS_MODE_CLAMP);
const NORMALIZED: u32 = cudarc::driver::sys::CU_TRSF_NORMALIZED_COORDINATES;
const PITCH_ALIGNMENT: u64 = 32;

/// `CUDA_RESOURCE_DESC`
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Resource {
    kind: u32,
    memory: u64,
    format: u32,
    channels: u32,
    sizes: [u64; 3],
    reserved: [u32; 22],
    flags: u32,
}

/// The start of `CUDA_TEXTURE_DESC`
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Sampling {
    modes: [u32; 3],
    filter: u32,
    flags: u32,
}

fn require_implemented(implemented: bool, what: &str) -> Result {
    let refusal = || error!(CUDA_ERROR_NOT_SUPPORTED, "{what} are not implemented").loud();
    implemented.then_some(()).ok_or_else(refusal)
}

impl Driver {
    /// The current context's objects.
    pub(super) fn objects(&mut self) -> Result<&mut Objects> {
        let context = self.current()?;
        Ok(self.objects.entry(context).or_default())
    }

    fn create_object(&mut self, resource: Resource, addressing: Addressing) -> Result<u64> {
        let Resource { kind, memory, format, channels, sizes: [width, height, pitch], .. } =
            resource;
        require!(resource.flags == 0, CUDA_ERROR_INVALID_VALUE, "the flags must be zero");
        let array: Option<Id<Array>> = match kind {
            CU_RESOURCE_TYPE_ARRAY => Some(Id::new(memory)),
            CU_RESOURCE_TYPE_MIPMAPPED_ARRAY => {
                Some(self.objects()?.mipmaps.get(Id::new(memory))?.0[0])
            }
            CU_RESOURCE_TYPE_LINEAR | CU_RESOURCE_TYPE_PITCH2D => None,
            _ => return Err(error!(CUDA_ERROR_INVALID_VALUE, "there is no resource type {kind}")),
        };
        let (address, sizes, pitch, format, channels) = if let Some(array) = array {
            let Array { shape, address, pitch, .. } = *self.objects()?.arrays.get(array)?;
            (address, shape.sizes, pitch, shape.format, shape.channels)
        } else {
            let element = channel_bytes(format, channels)? * u64::from(channels);
            let (sizes, pitch) = match kind {
                CU_RESOURCE_TYPE_LINEAR => ([width / element, 0, 0], 0),
                _ => ([width, height, 0], pitch),
            };
            let aligned = memory.is_multiple_of(ALIGNMENT) && pitch.is_multiple_of(PITCH_ALIGNMENT);
            require!(aligned, CUDA_ERROR_INVALID_VALUE, "the address or the pitch is misaligned");
            let (extent, device) = ((sizes[0] * element, sizes[1].max(1)), self.context()?.device);
            self.side((Place::Device, memory, pitch), extent, device, false)?;
            (memory, sizes, pitch, format, channels)
        };
        require_implemented(channel_bytes(format, channels)? == 4, "objects of narrow channels")?;
        let texels = Texels { address, sizes, pitch, channels: channels.into(), addressing };
        let numbered = &mut self.objects()?.numbered;
        let number = (CONFIG.first_object..).find(|number| !numbered.contains_key(number));
        let number = number.expect("numbers do not run out");
        numbered.insert(number, (texels, array));
        Ok(number)
    }

    fn destroy_object(&mut self, number: u64, surface: bool) -> Result {
        let numbered = &mut self.objects()?.numbered;
        let found = numbered.get(&number).map(|(it, _)| it.addressing == Addressing::Surface);
        require!(found == Some(surface), CUDA_ERROR_INVALID_VALUE, "{number} is no such object");
        numbered.remove(&number);
        Ok(())
    }
}

pub extern "C" fn cuTexObjectCreate(
    out: Out<u64>,
    resource: In<Resource>,
    sampling: In<Sampling>,
    view: In<u8>,
) -> Status {
    answer(out, |driver| {
        let (resource, Sampling { modes, filter, flags }) = (resource.get()?, sampling.get()?);
        require_implemented(view.is_null(), "resource views")?;
        if resource.kind == CU_RESOURCE_TYPE_LINEAR {
            return driver.create_object(resource, Addressing::Linear);
        }
        let plain = modes.iter().all(|&mode| mode <= CU_TR_ADDRESS_MODE_CLAMP) && filter == 0;
        require_implemented(plain, "filters, mirrors and borders")?;
        let normalized = flags & NORMALIZED != 0;
        let valid = normalized || resource.kind != CU_RESOURCE_TYPE_MIPMAPPED_ARRAY;
        require!(valid, CUDA_ERROR_INVALID_VALUE, "a mipmapped array needs normalized coordinates");
        let repeats = modes.map(|mode| mode == CU_TR_ADDRESS_MODE_WRAP);
        let addressing =
            if normalized { Addressing::Normalized(repeats) } else { Addressing::Clamped };
        driver.create_object(resource, addressing)
    })
}

pub extern "C" fn cuSurfObjectCreate(out: Out<u64>, resource: In<Resource>) -> Status {
    answer(out, |driver| {
        let resource = resource.get()?;
        let valid = resource.kind == CU_RESOURCE_TYPE_ARRAY
            && driver.objects()?.arrays.get(Id::new(resource.memory))?.shape.flags & SURFACE_LDST
                != 0;
        require!(valid, CUDA_ERROR_INVALID_VALUE, "it needs an array that was made for surfaces");
        driver.create_object(resource, Addressing::Surface)
    })
}

pub extern "C" fn cuTexObjectDestroy(texture: u64) -> Status {
    call(|driver| driver.destroy_object(texture, false))
}

pub extern "C" fn cuSurfObjectDestroy(surface: u64) -> Status {
    call(|driver| driver.destroy_object(surface, true))
}

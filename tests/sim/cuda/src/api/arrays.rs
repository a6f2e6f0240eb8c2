//! Arrays and mipmapped arrays, of plain integer and floating-point formats.

use super::prelude::*;
use crate::driver::Driver;
use crate::memory::{Kind, Request};
use crate::objects::{Array, Mipmap};

constants!(CUarray_format:
    CU_AD_FORMAT_UNSIGNED_INT8, CU_AD_FORMAT_UNSIGNED_INT16, CU_AD_FORMAT_UNSIGNED_INT32,
    CU_AD_FORMAT_SIGNED_INT8, CU_AD_FORMAT_SIGNED_INT16, CU_AD_FORMAT_SIGNED_INT32,
    CU_AD_FORMAT_HALF, CU_AD_FORMAT_FLOAT);

pub(super) const SURFACE_LDST: u32 = cudarc::driver::sys::CUDA_ARRAY3D_SURFACE_LDST;
const LARGEST: [u64; 3] = [131_072, 65536, 16384];

/// `CUDA_ARRAY3D_DESCRIPTOR`
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ArrayShape {
    pub(super) sizes: [u64; 3],
    pub(super) format: u32,
    pub(super) channels: u32,
    pub(super) flags: u32,
}

/// `CUDA_ARRAY_DESCRIPTOR`
#[repr(C)]
#[derive(Clone, Copy)]
pub struct FlatShape([u64; 2], u32, u32);

/// The bytes of one channel of an element.
pub(super) fn channel_bytes(format: u32, channels: u32) -> Result<u64> {
    require!([1, 2, 4].contains(&channels), CUDA_ERROR_INVALID_VALUE, "{channels} channels");
    match format {
        CU_AD_FORMAT_UNSIGNED_INT8 | CU_AD_FORMAT_SIGNED_INT8 => Ok(1),
        CU_AD_FORMAT_UNSIGNED_INT16 | CU_AD_FORMAT_SIGNED_INT16 | CU_AD_FORMAT_HALF => Ok(2),
        CU_AD_FORMAT_UNSIGNED_INT32 | CU_AD_FORMAT_SIGNED_INT32 | CU_AD_FORMAT_FLOAT => Ok(4),
        _ => Err(error!(CUDA_ERROR_NOT_SUPPORTED, "format {format} is not implemented").loud()),
    }
}

impl ArrayShape {
    /// Its bytes in a row, its rows and its slices.
    fn extent(&self) -> Result<[u64; 3]> {
        let [width, height, depth] = self.sizes;
        let element = channel_bytes(self.format, self.channels)? * u64::from(self.channels);
        Ok([width * element, height.max(1), depth.max(1)])
    }
}

impl Driver {
    fn create_array(&mut self, shape: ArrayShape, is_level: bool) -> Result<Id<Array>> {
        let (context, sizes) = (self.current()?, shape.sizes);
        if shape.flags & !SURFACE_LDST != 0 {
            return Err(error!(CUDA_ERROR_NOT_SUPPORTED, "such flags are not implemented").loud());
        }
        let fits = sizes.iter().zip(LARGEST).all(|(&size, most)| size <= most);
        let valid = fits && sizes[0] > 0 && (sizes[1] > 0 || sizes[2] == 0);
        require!(valid, CUDA_ERROR_INVALID_VALUE, "no array has the sizes {sizes:?}");
        let [row, rows, slices] = shape.extent()?;
        let pitch = (row + 1).next_multiple_of(64);
        let address = self.allocate(Request::new(Kind::Plain, context, pitch * rows * slices))?;
        Ok(self.objects()?.arrays.insert(Array { shape, address, pitch, is_level }))
    }

    /// For a copy of `extent` from the corner `at` of an array: the address of the array's first
    /// row, its pitch and its rows.
    pub(super) fn array_rows(
        &mut self,
        array: u64,
        at: [u64; 3],
        extent: [u64; 3],
    ) -> Result<[u64; 3]> {
        let array = *self.objects()?.arrays.get(Id::new(array))?;
        let whole = array.shape.extent()?;
        let inside = (0..3).all(|axis| at[axis].saturating_add(extent[axis]) <= whole[axis]);
        require!(inside, CUDA_ERROR_INVALID_VALUE, "{extent:?} at {at:?} is not within {whole:?}");
        Ok([array.address, array.pitch, whole[1]])
    }
}

pub extern "C" fn cuArray3DCreate_v2(out: Out<Id<Array>>, shape: In<ArrayShape>) -> Status {
    answer(out, |driver| driver.create_array(shape.get()?, false))
}

pub extern "C" fn cuArrayCreate_v2(out: Out<Id<Array>>, shape: In<FlatShape>) -> Status {
    answer(out, |driver| {
        let FlatShape([width, height], format, channels) = shape.get()?;
        driver.create_array(
            ArrayShape { sizes: [width, height, 0], format, channels, flags: 0 },
            false,
        )
    })
}

pub extern "C" fn cuArray3DGetDescriptor_v2(out: Out<ArrayShape>, array: Id<Array>) -> Status {
    answer(out, |driver| Ok(driver.objects()?.arrays.get(array)?.shape))
}

pub extern "C" fn cuArrayDestroy(array: Id<Array>) -> Status {
    call(|driver| {
        let is_level = driver.objects()?.arrays.get(array)?.is_level;
        require!(!is_level, CUDA_ERROR_INVALID_HANDLE, "{array} is part of a mipmapped array");
        let address = driver.objects()?.arrays.remove(array)?.address;
        driver.free(address);
        Ok(())
    })
}

pub extern "C" fn cuMipmappedArrayCreate(
    out: Out<Id<Mipmap>>,
    shape: In<ArrayShape>,
    levels: u32,
) -> Status {
    answer(out, |driver| {
        let shape = shape.get()?;
        let most = 1 + shape.sizes.into_iter().fold(1, u64::max).ilog2();
        let levels = (0..levels.clamp(1, most)).map(|level| {
            let sizes = shape.sizes.map(|size| (size >> level).max(size.min(1)));
            driver.create_array(ArrayShape { sizes, ..shape }, true)
        });
        let levels = levels.collect::<Result<_>>()?;
        Ok(driver.objects()?.mipmaps.insert(Mipmap(levels)))
    })
}

pub extern "C" fn cuMipmappedArrayGetLevel(
    out: Out<Id<Array>>,
    mipmap: Id<Mipmap>,
    level: u32,
) -> Status {
    answer(out, |driver| {
        let found = driver.objects()?.mipmaps.get(mipmap)?.0.get(level as usize).copied();
        found.ok_or_else(|| error!(CUDA_ERROR_INVALID_VALUE, "there is no level {level}"))
    })
}

pub extern "C" fn cuMipmappedArrayDestroy(mipmap: Id<Mipmap>) -> Status {
    call(|driver| {
        for level in driver.objects()?.mipmaps.remove(mipmap)?.0 {
            let address = driver.objects()?.arrays.remove(level)?.address;
            driver.free(address);
        }
        Ok(())
    })
}

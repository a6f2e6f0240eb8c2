//! Instructions that reach memory through a driver's object: `tex`, `suld`, `sust`, and the store
//! of a tile by a tensor map.

use super::operand::Fit;
use super::{Decoded, Decoder, action, fallible};
use crate::FaultKind;
use crate::code::Source;
use crate::error::Raised;
use crate::memory::Region;
use crate::syntax::Operand;
use crate::thread::Machine;
use crate::types::*;

/// The memory behind a texture or surface object. Every channel has 32 bits.
#[derive(Clone, Copy)]
pub struct Texels {
    /// The global address of the first.
    pub address: u64,
    /// How many there are in each dimension; 0 in one that it lacks.
    pub sizes: [u64; 3],
    /// The bytes from one row to the next. Slices follow each other with no gap.
    pub pitch: u64,
    /// The channels of each.
    pub channels: u64,
    /// How a kernel may address them.
    pub addressing: Addressing,
}

/// How a kernel may address [`Texels`].
#[derive(Clone, Copy, PartialEq)]
pub enum Addressing {
    /// As a surface.
    Surface,
    /// As a texture over linear memory, which is zero outside.
    Linear,
    /// As a texture whose edges go on for ever.
    Clamped,
    /// As a texture whose coordinates run from 0 to 1, and that repeats in the marked dimensions.
    Normalized([bool; 3]),
}

/// What a tiled tensor map describes, first dimension first.
pub struct Tensor {
    /// The global address of its first element.
    pub address: u64,
    /// The elements in each dimension.
    pub sizes: Vec<u64>,
    /// The bytes from one element to the next in each dimension. The first is an element's size.
    pub strides: Vec<u64>,
    /// The elements of a tile in each dimension.
    pub tile: Vec<u64>,
}

pub fn decode(d: &mut Decoder) -> Decoded {
    let opcode = d.opcode;
    match opcode {
        "tex" => texture(d),
        "suld" | "sust" => surface(d),
        "fence" if d.flag("proxy") => {
            d.one_of(&["async"])?;
            d.any_of(&["global", "shared::cta"]);
            action(|_| {})
        }
        "cp" if d.flag("bulk") => {
            d.one_of(&["async"])?;
            match d.one_of(&["tensor", "commit_group", "wait_group"])? {
                "tensor" => return store_tile(d),
                "wait_group" => _ = (d.flag("read"), d.source(U32)?),
                _ => {}
            }
            action(|_| {})
        }
        _ => Ok(None),
    }
}

/// `[object, {coordinates}]`. A texture or surface of three dimensions has a fourth, unused one.
fn indexed(d: &mut Decoder, count: usize, ty: Type) -> Result<(Source, Vec<Source>), String> {
    let malformed = || format!("expected an object and {count} coordinates in brackets");
    let Operand::Address(inner) = d.operand()? else { return Err(malformed()) };
    let Operand::List(parts) = &**inner else { return Err(malformed()) };
    let [object, Operand::Vector(coordinates)] = &parts[..] else { return Err(malformed()) };
    if coordinates.len() != if count == 3 && d.opcode != "cp" { 4 } else { count } {
        return Err(malformed());
    }
    let coordinates = coordinates[..count].iter().map(|it| d.read(it, ty, Fit::Exact));
    let coordinates = coordinates.collect::<Result<_, _>>()?;
    Ok((d.read(object, U64, Fit::Exact)?, coordinates))
}

const GEOMETRIES: &[(&str, usize)] = &[("1d", 1), ("2d", 2), ("3d", 3), ("4d", 4), ("5d", 5)];

fn texels(m: &mut Machine, object: &Source, count: usize, surface: bool) -> Result<Texels, Raised> {
    let handle = m.get(object);
    let fits = |it: &Texels| {
        it.sizes.iter().filter(|&&size| size > 0).count() == count
            && (it.addressing == Addressing::Surface) == surface
    };
    m.memory.texels(handle).filter(fits).ok_or_else(|| {
        let kind = if surface { "surface" } else { "texture" };
        FaultKind::IllegalAddress.raise(format!("{handle:#x} is no {count}D {kind} object"))
    })
}

impl Texels {
    /// The address of the byte `x` of a row.
    fn at(&self, [x, y, z]: [u64; 3]) -> u64 {
        self.address + (z * self.sizes[1] + y) * self.pitch + x
    }
}

fn texture(d: &mut Decoder) -> Decoded {
    let count = d.choice(&GEOMETRIES[..3])?;
    d.one_of(&["v4"])?;
    let (ty, index) = (d.ty(&[&[U32, S32, F32]])?, d.ty(&[&[S32, F32]])?);
    let results = d.elements(4)?.iter().map(|it| d.written(it, ty, Fit::Exact));
    let results = results.collect::<Result<Vec<_>, _>>()?;
    let (object, coordinates) = indexed(d, count, index)?;
    fallible(move |m| {
        let (texels, mut at, mut inside) = (texels(m, &object, count, false)?, [0; 3], true);
        for (axis, coordinate) in coordinates.iter().enumerate() {
            let (bits, size) = (m.get(coordinate) as u32, texels.sizes[axis] as f64);
            let value =
                if index == F32 { f32::from_bits(bits).into() } else { f64::from(bits as i32) };
            let value = match texels.addressing {
                Addressing::Normalized(repeats) if repeats[axis] => value.rem_euclid(1.0) * size,
                Addressing::Normalized(_) => value * size,
                _ => value,
            };
            inside &= texels.addressing != Addressing::Linear || (0.0..size).contains(&value);
            at[axis] = value.clamp(0.0, size - 1.0) as u64;
        }
        let first = texels.at([at[0] * 4 * texels.channels, at[1], at[2]]);
        for (&result, channel) in results.iter().zip(0..) {
            let exists = inside && channel < texels.channels;
            let value = if exists { m.load(Region::Global, first + 4 * channel, 4)? } else { 0 };
            m.set(result, value);
        }
        Ok(())
    })
}

fn surface(d: &mut Decoder) -> Decoded {
    for modifier in ["b", "trap"] {
        d.one_of(&[modifier])?;
    }
    let (count, ty) = (d.choice(&GEOMETRIES[..3])?, d.ty(&[&[B32]])?);
    let result = (d.opcode == "suld").then(|| d.destination(ty)).transpose()?;
    let (object, coordinates) = indexed(d, count, S32)?;
    let value = if result.is_none() { d.source(ty)? } else { Source::Constant(0) };
    fallible(move |m| {
        let (texels, mut at) = (texels(m, &object, count, true)?, [0; 3]);
        for (axis, coordinate) in coordinates.iter().enumerate() {
            at[axis] = U32.extend(m.get(coordinate));
            if at[axis] >= texels.sizes[axis] * if axis == 0 { 4 * texels.channels } else { 1 } {
                return Err(FaultKind::IllegalAddress.raise("a coordinate is outside its surface"));
            }
        }
        let Some(result) = result else {
            return m.write(Region::Global, texels.at(at), &(m.get(&value) as u32).to_le_bytes());
        };
        m.load(Region::Global, texels.at(at), 4).map(|value| m.set(result, value))
    })
}

/// The tile is stored at once, though a GPU may put that off until its group is waited for.
fn store_tile(d: &mut Decoder) -> Decoded {
    let count = d.choice(GEOMETRIES)?;
    if (d.region(), d.region()) != (Region::Global, Region::Shared) {
        return Err("it needs .global.shared::cta".into());
    }
    d.flag("tile");
    d.one_of(&["bulk_group"])?;
    let ((map, corner), from) = (indexed(d, count, S32)?, d.address(Region::Shared)?);
    fallible(move |m| {
        let (map, mut bytes) = (m.get(&map), [0; 128]);
        for (word, address) in bytes.chunks_mut(8).zip((map..).step_by(8)) {
            m.read(Region::Generic, address, word)?;
        }
        let tensor =
            m.memory.tensor(&bytes).filter(|it| it.sizes.len() == count).ok_or_else(|| {
                FaultKind::IllegalUse.raise(format!("no plain {count}D tensor map is at {map:#x}"))
            })?;
        let (from, element) = (from.get(m), &mut bytes[..tensor.strides[0] as usize]);
        if !from.is_multiple_of(128) {
            return Err(FaultKind::MisalignedAddress.raise("a tile is not aligned to 128 bytes"));
        }
        for index in 0..tensor.tile.iter().product() {
            let (mut rest, mut address) = (index, Some(tensor.address));
            for (axis, corner) in corner.iter().enumerate() {
                let at = U32.extend(m.get(corner)) + rest % tensor.tile[axis];
                rest /= tensor.tile[axis];
                // What lies outside the tensor is left out.
                address = address.filter(|_| at < tensor.sizes[axis]);
                address = address.map(|address| address + at * tensor.strides[axis]);
            }
            m.read(Region::Shared, from + index * tensor.strides[0], element)?;
            address.map_or(Ok(()), |address| m.write(Region::Global, address, element))?;
        }
        Ok(())
    })
}

//! Reads the elements of a NumPy file, as the device would hold them.

use std::fmt::Display;
use std::fs::File;
use std::io::Seek;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use krec_capture::Size;
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};

use crate::element::ElementType;
use crate::{Error, Result};

pub struct Npy {
    file: File,
    path: PathBuf,
    start: u64,
    pub count: u64,
    /// `None` for the opaque elements as which NumPy saves the types that it lacks.
    pub dtype: Option<ElementType>,
    width: usize,
}

impl Npy {
    pub fn open(path: &Path) -> Result<Self> {
        let refuse = |why: &dyn Display| refusal(path, why);
        let failed = krec_capture::Error::io("read", path);
        let mut file = File::open(path).map_err(&failed)?;
        let header = NpyHeader::from_reader(&file)
            .map_err(|error| refuse(&format!("it is not a NumPy .npy file: {error}")))?;
        let unusable = || refuse(&format!("krec has no type for {}", header.dtype().descr()));
        let DType::Plain(plain) = header.dtype() else { return Err(unusable()) };
        let width =
            plain.num_bytes().filter(|width| (1..=8).contains(width)).ok_or_else(unusable)?;
        let named = |letter| format!("{letter}{}", 8 * width).parse().map_err(|_| unusable());
        let dtype = match plain.type_char() {
            TypeChar::Bool => Some(ElementType::Bool),
            TypeChar::Int => Some(named('i')?),
            TypeChar::Uint => Some(named('u')?),
            TypeChar::Float => Some(named('f')?),
            TypeChar::RawData => None,
            _ => return Err(unusable()),
        };
        if plain.endianness() == Endianness::Big && width > 1 {
            return Err(refuse(&"it is big-endian; save it in the machine's byte order"));
        }
        if header.order() == Order::Fortran && header.shape().iter().filter(|&&n| n > 1).count() > 1
        {
            return Err(refuse(
                &"it is in Fortran's order; save it with its elements in the order that they have \
                  in memory, as numpy.ravel gives them",
            ));
        }
        let start = file.stream_position().map_err(&failed)?;
        let count = header.shape().iter().copied().fold(1, u64::saturating_mul);
        let held = file.metadata().map_err(&failed)?.len().saturating_sub(start) / width as u64;
        match count {
            0 => Err(refuse(&"it has no elements")),
            _ if held < count => Err(refuse(&format!("it ends after {held} of {count} elements"))),
            _ => Ok(Self { file, path: path.into(), start, count, dtype, width }),
        }
    }

    /// Fails if its elements cannot be read as `dtype`.
    pub fn check_type(&self, dtype: ElementType) -> Result<()> {
        if self.dtype.is_none() && self.width != dtype.size() {
            let why = format!("its elements have {} bytes, and so are no {dtype}", self.width);
            return Err(refusal(&self.path, &why));
        }
        Ok(())
    }

    /// Fills `bytes` with elements of `dtype`, starting `offset` bytes into them. Unsigned integers
    /// of a float's size are taken for its bits.
    pub fn read(&self, dtype: ElementType, offset: Size, bytes: &mut [u8]) -> Result<()> {
        let (size, failed) = (dtype.size(), krec_capture::Error::io("read", &self.path));
        let first = offset.0 / size as u64;
        let at = self.start + first * self.width as u64;
        let are_bits = |own: ElementType| {
            own.name().starts_with('u') && !dtype.is_integer() && self.width == size
        };
        let Some(own) = self.dtype.filter(|&own| own != dtype && !are_bits(own)) else {
            return Ok(self.file.read_exact_at(bytes, at).map_err(failed)?);
        };
        let mut stored = vec![0; bytes.len() / size * self.width];
        self.file.read_exact_at(&mut stored, at).map_err(failed)?;
        for ((from, to), index) in
            stored.chunks(self.width).zip(bytes.chunks_mut(size)).zip(first..)
        {
            let element = own.read(from);
            let nearest = dtype.nearest(element).ok_or_else(|| {
                refusal(
                    &self.path,
                    &format!("its element {index} is {element}, which is no {dtype}"),
                )
            })?;
            to.copy_from_slice(&nearest[..size]);
        }
        Ok(())
    }
}

pub fn refusal(path: &Path, why: &dyn Display) -> Error {
    Error::Input(format!("{} cannot be the right answer: {why}", path.display()))
}

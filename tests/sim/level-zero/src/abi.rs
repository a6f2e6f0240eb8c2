//! The kinds of pointer that a caller passes.
//!
//! Only C code makes values of these types, and it vouches that one which is not null points to
//! what `ze_api.h` says. So using them is safe.

use std::ffi::{CStr, c_char};
use std::{iter, slice};

use crate::error::{Result, require};

/// `ZE_MAKE_VERSION`.
pub const fn version(major: u32, minor: u32) -> u32 {
    major << 16 | minor
}

/// A pointer to what the driver reads.
#[repr(transparent)]
pub struct In<T>(*const T);

impl<T> Clone for In<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for In<T> {}

impl<T> In<T> {
    pub const NULL: Self = Self(std::ptr::null());

    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    pub fn cast<U>(self) -> In<U> {
        In(self.0.cast())
    }

    pub fn slice<'call>(self, count: usize) -> Result<&'call [T]> {
        if count == 0 {
            return Ok(&[]);
        }
        require!(!self.is_null(), InvalidNullPointer, "an array of {count} is null");
        // SAFETY: see the module's comment.
        Ok(unsafe { slice::from_raw_parts(self.0, count) })
    }

    pub fn get(self) -> Result<T>
    where
        T: Copy,
    {
        require!(!self.is_null(), InvalidNullPointer, "an input is null");
        // SAFETY: see the module's comment.
        Ok(unsafe { self.0.read_unaligned() })
    }
}

impl In<c_char> {
    pub fn text(self) -> Result<String> {
        require!(!self.is_null(), InvalidNullPointer, "a string is null");
        // SAFETY: see the module's comment.
        Ok(unsafe { CStr::from_ptr(self.0) }.to_string_lossy().into_owned())
    }
}

/// A pointer to what the driver writes.
#[repr(transparent)]
pub struct Out<T>(*mut T);

impl<T> Clone for Out<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Out<T> {}

impl<T> Out<T> {
    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    /// An element of the array that this points to.
    pub fn at(self, index: usize) -> Self {
        if self.is_null() { self } else { Self(self.0.wrapping_add(index)) }
    }

    /// What the caller left there.
    pub fn input(self) -> In<T> {
        In(self.0)
    }

    pub fn set(self, value: T) -> Result {
        require!(!self.is_null(), InvalidNullPointer, "an output is null");
        self.set_optional(value);
        Ok(())
    }

    pub fn set_optional(self, value: T) {
        if !self.is_null() {
            // SAFETY: see the module's comment.
            unsafe { self.0.write_unaligned(value) };
        }
    }
}

/// Answers a call that is made once for a count, and again for that many items.
pub fn enumerate<T, U>(
    count: Out<u32>,
    out: Out<U>,
    items: impl IntoIterator<Item = T>,
    write: impl Fn(Out<U>, T) -> Result,
) -> Result {
    let (room, mut items) = (count.input().get()? as usize, Vec::from_iter(items));
    if room > 0 {
        items.truncate(room);
    }
    count.set(items.len() as u32)?;
    if room == 0 || out.is_null() {
        return Ok(());
    }
    items.into_iter().enumerate().try_for_each(|(index, item)| write(out.at(index), item))
}

/// Answers a call that is made once for a string's size, and again for the string.
pub fn give_text(size: Out<usize>, out: Out<u8>, text: &str) -> Result {
    let room = size.input().get()?;
    if room == 0 || out.is_null() {
        return size.set(text.len() + 1);
    }
    let bytes = text.bytes().take(room - 1).chain([0]);
    bytes.enumerate().try_for_each(|(index, byte)| out.at(index).set(byte))
}

/// A name in a structure.
pub fn name(text: &str) -> [u8; 256] {
    let mut name = [0; 256];
    name[..text.len()].copy_from_slice(text.as_bytes());
    name
}

/// The fields of a structure that follow its `stype` and `pNext`.
pub trait Body {
    const STYPE: u32;
}

/// Declares bodies, each with its `stype`.
macro_rules! bodies {
    ($($(#[$doc:meta])* $name:ident = $stype:literal { $($field:ident: $type:ty),* $(,)? })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy)]
        #[repr(C)]
        pub struct $name {
            $(pub $field: $type),*
        }

        impl $crate::abi::Body for $name {
            const STYPE: u32 = $stype;
        }
    )*};
}
pub(crate) use bodies;

/// A descriptor or a set of properties.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Tagged<T> {
    stype: u32,
    next: Chain,
    body: T,
}

/// A `pNext`.
pub type Chain = In<Tagged<()>>;
pub type Descriptor<T> = In<Tagged<T>>;
pub type Properties<T> = Out<Tagged<T>>;

impl Chain {
    fn links(self) -> impl Iterator<Item = (u32, Self)> {
        let mut next = self;
        iter::from_fn(move || {
            let (this, link) = (next, (!next.is_null()).then(|| next.get().ok())??);
            next = link.next;
            Some((link.stype, this))
        })
    }

    /// Complains of any extension but these, since ignoring one could change a result.
    pub fn allow(self, known: &[u32]) -> Result {
        for (stype, _) in self.links() {
            require!(known.contains(&stype), UnsupportedFeature, "pNext has the stype {stype:#x}");
        }
        Ok(())
    }

    fn link<T: Body>(self) -> Option<In<Tagged<T>>> {
        self.links().find(|link| link.0 == T::STYPE).map(|link| link.1.cast())
    }

    pub fn find<T: Body + Copy>(self) -> Option<T> {
        Some(self.link::<T>()?.get().ok()?.body)
    }

    /// Fills the extension of this type, if the caller asks for it.
    pub fn offer<T: Body>(self, body: T) {
        if let Some(link) = self.link::<T>() {
            Out(link.0.cast_mut()).body().set_optional(body);
        }
    }
}

impl<T: Body + Copy> Descriptor<T> {
    /// The body and the extensions, which must all be `known`.
    pub fn extended(self, known: &[u32]) -> Result<(T, Chain)> {
        let Tagged { stype, next, body } = self.get()?;
        require!(stype == T::STYPE, InvalidArgument, "stype is {stype:#x}, not {:#x}", T::STYPE);
        next.allow(known)?;
        Ok((body, next))
    }

    pub fn read(self) -> Result<T> {
        Ok(self.extended(&[])?.0)
    }
}

impl<T: Body> Properties<T> {
    fn body(self) -> Out<T> {
        Out(self.0.wrapping_byte_add(size_of::<Tagged<()>>()).cast())
    }

    pub fn stype(self) -> Result<u32> {
        self.input().cast().get()
    }

    /// Writes the body, and gives the extensions that the caller asks for.
    pub fn fill(self, body: T) -> Result<Chain> {
        let next = self.input().cast::<Tagged<()>>().get()?.next;
        self.body().set(body)?;
        Ok(next)
    }
}

//! What a capture gains on its way to becoming a bug report.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::element::ElementType;
use crate::store::Blob;
use crate::{BufferId, Size, count};

/// The right answer for a part of one buffer. Verification takes it in place of the epilogue.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Expected {
    /// The buffer or global.
    pub buffer: BufferId,
    /// Where in it the first element lies.
    pub offset: Size,
    /// The argument that points there, if the answer was given for one.
    pub argument: Option<usize>,
    /// The type of the elements on the device.
    pub dtype: ElementType,
    /// The elements, as the device would hold them.
    pub data: Blob,
    /// How far the output may be from them.
    pub tolerance: Tolerance,
}

impl Expected {
    /// The bytes of the buffer that it covers.
    pub fn bytes(&self) -> std::ops::Range<u64> {
        self.offset.0..self.offset.0.saturating_add(self.data.size.0)
    }

    /// Whether both cover some byte.
    pub fn overlaps(&self, other: &Self) -> bool {
        let (one, two) = (self.bytes(), other.bytes());
        self.buffer == other.buffer && one.start < two.end && two.start < one.end
    }
}

/// An element passes if it is within `atol + rtol × |right|` of the right one, or `ulp` steps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tolerance {
    /// A fraction of the right value.
    pub rtol: f64,
    /// An error, whatever the value.
    pub atol: f64,
    /// Steps through the values of the type.
    pub ulp: u64,
}

/// What `krec reduce` took out of a capture. Its prologue holds only the data that the
/// behaviour needs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reduction {
    /// The buffers that are gone.
    pub dropped: Vec<BufferId>,
    /// The bytes of the prologue that were kept, without long runs of zeros.
    pub kept_bytes: Size,
    /// The same, before it was reduced.
    pub original_bytes: Size,
}

impl fmt::Display for Reduction {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        const SHOWN: usize = 12;
        let Self { dropped, kept_bytes, original_bytes } = self;
        let total = count(dropped.len() as u64, "buffer", "buffers");
        write!(
            f,
            "krec reduce kept {kept_bytes} of {original_bytes} of data, and dropped {total}"
        )?;
        let ids: Vec<_> = dropped.iter().take(SHOWN).map(BufferId::to_string).collect();
        let more = if dropped.len() > SHOWN { ", …" } else { "" };
        if ids.is_empty() { Ok(()) } else { write!(f, " ({}{more})", ids.join(", ")) }
    }
}

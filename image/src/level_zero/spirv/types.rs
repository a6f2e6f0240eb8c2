//! A module's types and their layout.
//!
//! Kernel modules state no offsets: types are laid out as in OpenCL C ("Alignment of Types" in
//! "The OpenCL C Specification"). A type is built from earlier ones only, so nothing recurses.

use std::collections::HashMap;

use spirv::{Op, StorageClass};

use super::Id;
use crate::level_zero::signature::Layout;

pub(super) struct Type {
    pub layout: Layout,
    pub shape: Shape,
}

pub(super) enum Shape {
    Integer {
        bits: u32,
    },
    /// A bool or a float.
    Scalar,
    /// An array or a vector.
    Sequence {
        element: Id,
    },
    /// The offset and type of each member.
    Struct(Vec<(u64, Id)>),
    Pointer {
        class: Option<StorageClass>,
        pointee: Option<Id>,
    },
    /// An image, a sampler, or another object of the driver's.
    Handle,
}

/// The types that have a size. One that is opaque, unknown or impossibly large is left out, which
/// is an error only where its size is needed.
#[derive(Default)]
pub(super) struct Types(HashMap<Id, Type>);

impl Types {
    pub(super) fn get(&self, id: Id) -> Option<&Type> {
        self.0.get(&id)
    }

    pub(super) fn layout(&self, id: Id) -> Option<Layout> {
        Some(self.get(id)?.layout)
    }

    pub(super) fn pointee(&self, pointer: Id) -> Option<Id> {
        match self.get(pointer)?.shape {
            Shape::Pointer { pointee, .. } => pointee,
            _ => None,
        }
    }

    /// The offset and type of a member or an element.
    pub(super) fn part(&self, whole: Id, index: i64) -> Option<(i64, Id)> {
        match &self.get(whole)?.shape {
            &Shape::Sequence { element } => Some((self.stride(element, index)?, element)),
            Shape::Struct(members) => {
                let &(offset, member) = members.get(usize::try_from(index).ok()?)?;
                Some((offset.try_into().ok()?, member))
            }
            _ => None,
        }
    }

    /// The bytes that `count` elements take.
    pub(super) fn stride(&self, element: Id, count: i64) -> Option<i64> {
        i64::try_from(self.layout(element)?.size).ok()?.checked_mul(count)
    }

    /// Adds what an instruction declares, if that is a type other than an array or a struct.
    pub(super) fn add(&mut self, op: Op, operands: &[u32]) -> Option<()> {
        let aligned = |size: u64| Layout { size, align: size.max(1) };
        let number = |bits: u32| aligned(u64::from(bits).div_ceil(8).next_power_of_two());
        let pointer =
            |class, pointee| Shape::Pointer { class: StorageClass::from_u32(class), pointee };
        let (&id, operands) = operands.split_first()?;
        let (layout, shape) = match (op, operands) {
            (Op::TypeBool, _) => (aligned(1), Shape::Scalar),
            (Op::TypeInt, &[bits, ..]) => (number(bits), Shape::Integer { bits }),
            (Op::TypeFloat, &[bits, ..]) => (number(bits), Shape::Scalar),
            (Op::TypeVector, &[element, count]) => {
                let lanes = u64::from(count).next_power_of_two();
                let size = self.layout(element)?.size.checked_mul(lanes)?;
                (aligned(size), Shape::Sequence { element })
            }
            (Op::TypePointer, &[class, to]) => (Layout::POINTER, pointer(class, Some(to))),
            (Op::TypeForwardPointer | Op::TypeUntypedPointerKHR, &[class]) => {
                (Layout::POINTER, pointer(class, None))
            }
            (
                Op::TypeImage
                | Op::TypeSampler
                | Op::TypeSampledImage
                | Op::TypePipe
                | Op::TypeQueue
                | Op::TypeDeviceEvent
                | Op::TypeVmeImageINTEL
                | Op::TypeBufferSurfaceINTEL,
                _,
            ) => (Layout::POINTER, Shape::Handle),
            _ => return None,
        };
        self.insert(id, layout, shape)
    }

    pub(super) fn add_array(&mut self, id: Id, element: Id, length: u64) -> Option<()> {
        let Layout { size, align } = self.layout(element)?;
        let layout = Layout { size: size.checked_mul(length)?, align };
        self.insert(id, layout, Shape::Sequence { element })
    }

    pub(super) fn add_struct(&mut self, id: Id, members: &[Id], is_packed: bool) -> Option<()> {
        let mut whole = Layout::EMPTY;
        let place = |&member| {
            let layout = self.layout(member)?;
            let align = if is_packed { 1 } else { layout.align };
            Some((whole.append(Layout { align, ..layout })?, member))
        };
        let members = members.iter().map(place).collect::<Option<_>>()?;
        whole.size = whole.size.checked_next_multiple_of(whole.align)?;
        self.insert(id, whole, Shape::Struct(members))
    }

    fn insert(&mut self, id: Id, layout: Layout, shape: Shape) -> Option<()> {
        self.0.insert(id, Type { layout, shape });
        Some(())
    }
}

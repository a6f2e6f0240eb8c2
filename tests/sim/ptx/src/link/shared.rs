//! Lays out the shared memory of each kernel, from the variables that it can reach.

use std::collections::{BTreeSet, HashSet};

use super::Linker;
use crate::code::Entry;
use crate::syntax::Declaration;
use crate::{Error, Kernel};

/// Far more than any device has; the driver enforces the device's own limit.
pub const MAX_SHARED_BYTES: u64 = 1 << 24;

pub struct SharedVariable {
    size: u64,
    align: u64,
    dynamic: bool,
}

/// What one function's own instructions refer to.
#[derive(Default)]
pub struct Uses {
    pub shared: BTreeSet<usize>,
    pub callees: HashSet<usize>,
    pub calls_indirectly: bool,
}

impl Linker<'_> {
    pub(super) fn add_shared(&mut self, declaration: &Declaration, dynamic: bool) -> usize {
        let (size, align) = (declaration.size(), declaration.align);
        self.shared.push(SharedVariable { size, align, dynamic });
        self.shared.len() - 1
    }

    pub(super) fn lay_out_shared(
        &self,
        function: usize,
        uses: &[Uses],
        kernel: &mut Kernel,
    ) -> Result<Entry, Error> {
        let mut reached = BTreeSet::<usize>::new();
        let (mut pending, mut seen) = (vec![function], HashSet::new());
        while let Some(next) = pending.pop() {
            if seen.insert(next) {
                reached.extend(&uses[next].shared);
                pending.extend(&uses[next].callees);
                if uses[next].calls_indirectly {
                    pending.extend(&self.address_taken);
                }
            }
        }
        let (dynamic, fixed): (Vec<usize>, Vec<usize>) =
            reached.into_iter().partition(|index| self.shared[*index].dynamic);

        let mut shared_offsets = vec![u32::MAX; self.shared.len()];
        let mut end = 0u64;
        for index in fixed {
            let offset = end.next_multiple_of(self.shared[index].align);
            shared_offsets[index] = offset as u32;
            end = offset + self.shared[index].size;
            if end > MAX_SHARED_BYTES {
                let message = format!("{} has too much shared memory", kernel.name);
                return Err(Error::at(self.functions[function].line, message));
            }
        }
        kernel.static_shared_bytes = end as u32;
        // Kernels cast the dynamic array to vectors, whatever type they declare it with.
        let align = dynamic.iter().map(|index| self.shared[*index].align.max(16)).max();
        let dynamic_shared_offset = end.next_multiple_of(align.unwrap_or(1)) as u32;
        for index in dynamic {
            shared_offsets[index] = dynamic_shared_offset;
        }
        Ok(Entry { function, shared_offsets, dynamic_shared_offset })
    }
}

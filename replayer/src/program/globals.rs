//! Decides, for each recorded global, what becomes of it in another image.
//!
//! A capture holds the old code's tables along with the program's data. Which is which shows by
//! loading the old image too: what still had its initial value is the code's, and is not carried.

use krec_capture::store::{CHUNK_SIZE, StoreReader};
use krec_capture::{Address, Global, Range, Size};
use krec_device::{Device, ErrorKind, Kernel};

use super::code::{list, readable};
use crate::memory::Homes;
use crate::verify::within;
use crate::{Error, Result};

/// How the names start that compilers give to literals. Each build numbers them anew.
const LITERALS: [&str; 8] =
    ["$str", ".str", "__const.", "__const_$", "__unnamed_", "__func__", "__PRETTY_FUNCTION__", "%"];

fn is_literal(name: &str) -> bool {
    LITERALS.iter().any(|start| name.starts_with(start))
}

/// The new image, freshly loaded.
pub struct Loaded<'a> {
    pub device: &'a dyn Device,
    pub store: &'a StoreReader,
    pub kernel: &'a dyn Kernel,
    /// The names of its globals that the recorded image lacks.
    pub added: &'a [String],
}

impl<'a> Loaded<'a> {
    /// `load_old` loads the recorded image, if this device can.
    pub fn house(
        &self,
        globals: &[Global],
        load_old: impl FnOnce() -> Option<Box<dyn Kernel + 'a>>,
    ) -> Result<Homes> {
        let (mut homes, old) = (Homes::default(), std::cell::LazyCell::new(load_old));
        let [mut dropped, mut lost, mut kept, mut replaced, mut added] = Default::default();
        for global @ Global { name, buffer, .. } in globals {
            let (is_written, shown) = (buffer.epilogue.is_some(), readable(name));
            if is_literal(name) && !is_written {
                homes.apart.insert(buffer.id, None);
                continue;
            }
            let Some(now) = self.find(name)? else {
                homes.apart.insert(buffer.id, None);
                Vec::push(if is_written { &mut lost } else { &mut dropped }, shown);
                continue;
            };
            if now.size != buffer.size {
                let (now, then) = (now.size.0, buffer.size.0);
                return Err(Error::Input(format!(
                    "the global {shown} has {now} bytes in the new image, and {then} in the capture"
                )));
            } else if self.holds_prologue(now, global)? {
                continue;
            }
            let then = old.as_ref().and_then(|old| old.global(name).ok());
            let then = then.filter(|then| then.size == buffer.size);
            match then.map(|then| self.holds_prologue(then, global)).transpose()? {
                Some(true) if !is_written => {
                    homes.apart.insert(buffer.id, Some(now.start));
                    homes.own.push(now);
                    Vec::push(&mut kept, shown);
                }
                // The program set it.
                Some(false) => {}
                None if self.is_zeros(now)? => {}
                _ => Vec::push(&mut replaced, shown),
            }
        }
        for name in self.added.iter().filter(|name| !is_literal(name)) {
            if let Some(range) = self.find(name)? {
                homes.own.push(range);
                Vec::push(&mut added, readable(name));
            }
        }
        let all = [
            (lost, "the recorded launch wrote globals that the new image lacks, so they differ"),
            (dropped, "the new image lacks these globals, which are dropped"),
            (kept, "these globals still had their old initial values, so the new image's are used"),
            (replaced, "recorded values replace other initial values of the new image's globals"),
            (added, "these globals are not in the capture, and start with their initial values"),
        ];
        let all = all.into_iter().filter(|(names, _)| !names.is_empty());
        homes.warnings =
            all.map(|(names, what)| format!("{what}: {}", list(names.into_iter()))).collect();
        Ok(homes)
    }

    fn find(&self, name: &str) -> Result<Option<Range>> {
        match self.kernel.global(name) {
            Err(error) if error.kind == ErrorKind::NotFound => Ok(None),
            found => Ok(Some(found?)),
        }
    }

    /// Whether `range` holds what `global` did before the launch, but for the loader's addresses.
    fn holds_prologue(&self, range: Range, global: &Global) -> Result<bool> {
        let mut prologue = self.store.open_blob(global.buffer.before())?;
        self.all_chunks(range, |offset, now| {
            let then = prologue.chunk(offset.as_usize() / CHUNK_SIZE)?;
            for slot in &global.loader_slots {
                let part = within(&(slot.0..slot.0 + 8), offset, then.len());
                now[part.clone()].copy_from_slice(&then[part]);
            }
            Ok(now == then)
        })
    }

    fn is_zeros(&self, range: Range) -> Result<bool> {
        self.all_chunks(range, |_, now| Ok(now.iter().all(|&byte| byte == 0)))
    }

    fn all_chunks(
        &self,
        range: Range,
        mut passes: impl FnMut(Size, &mut [u8]) -> Result<bool>,
    ) -> Result<bool> {
        let mut chunk = vec![0; CHUNK_SIZE];
        for piece in Range::new(Address(0), range.size).pieces(Size::of(&chunk)) {
            let (offset, now) = (Size(piece.start.0), &mut chunk[..piece.size.as_usize()]);
            self.device.read(range.start + offset, now)?;
            if !passes(offset, now)? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

//! The dynamic symbols and import slots of a loaded program or library, where the loader has them.
//!
//! Nothing here calls the loader, so no constructor runs early and `dlerror` stays as it is.

use std::ffi::{CStr, c_char};
use std::sync::atomic::{AtomicUsize, Ordering::Release};
use std::{io, ptr, slice};

use libc::{Elf64_Phdr, Elf64_Rela, Elf64_Sym, dl_phdr_info};

// From the System V ABI, its x86-64 supplement, and glibc's elf.h.
const DT_PLTRELSZ: usize = 2;
const DT_HASH: usize = 4;
const DT_STRTAB: usize = 5;
const DT_SYMTAB: usize = 6;
const DT_RELA: usize = 7;
const DT_RELASZ: usize = 8;
const DT_SONAME: usize = 14;
const DT_JMPREL: usize = 23;
const DT_GNU_HASH: usize = 0x6fff_fef5;
const DT_VERSYM: usize = 0x6fff_fff0;
const DT_RELACOUNT: usize = 0x6fff_fff9;
const STT_OBJECT: u8 = 1;
const STT_FUNC: u8 = 2;
const VERSION_HIDDEN: u16 = 0x8000;
/// `R_X86_64_64`, `R_X86_64_GLOB_DAT` and `R_X86_64_JUMP_SLOT`.
const ADDRESS_RELOCATIONS: [u32; 3] = [1, 6, 7];
const PAGE: usize = 4096;

/// One object's tables. It is good for as long as that stays loaded.
#[derive(Clone, Copy)]
pub struct Symbols {
    base: usize,
    segments: &'static [Elf64_Phdr],
    dynamic: &'static [[usize; 2]],
    pub path: &'static CStr,
}

/// A function that an object exports.
pub struct Export {
    pub address: usize,
    /// The field of its symbol from which the loader works that out.
    pub value: Word,
}

/// A word of an object that stands for an address.
pub struct Word {
    owner: Symbols,
    at: *mut usize,
    /// What the loader adds to it.
    bias: usize,
}

impl Symbols {
    /// # Safety
    ///
    /// The loader has given `info`, and the object stays loaded while the result is used.
    pub(super) unsafe fn new(info: &dl_phdr_info) -> Self {
        let base = info.dlpi_addr as usize;
        // SAFETY: these are the loader's own, and it has mapped the segments that they describe.
        unsafe {
            let segments = slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into());
            let dynamic = segments.iter().find(|it| it.p_type == libc::PT_DYNAMIC).map(|it| {
                let start = base.wrapping_add(it.p_vaddr as usize) as *const [usize; 2];
                slice::from_raw_parts(start, it.p_memsz as usize / size_of::<[usize; 2]>())
            });
            let (dynamic, path) = (dynamic.unwrap_or_default(), CStr::from_ptr(info.dlpi_name));
            Self { base, segments, dynamic, path }
        }
    }

    fn value(&self, tag: usize) -> Option<usize> {
        let mut entries = self.dynamic.iter().take_while(|entry| entry[0] != 0);
        entries.find(|entry| entry[0] == tag).map(|entry| entry[1])
    }

    /// glibc has added the base to these, unless the dynamic section is read-only.
    fn table<T>(&self, tag: usize) -> Option<*const T> {
        let value = self.value(tag)?;
        let address = [value, self.base.wrapping_add(value)].into_iter().find(|&it| self.holds(it));
        address.map(|address| address as *const T)
    }

    fn segment(&self, kind: u32, address: usize) -> Option<&Elf64_Phdr> {
        let offset = address.wrapping_sub(self.base) as u64;
        let holds = |it: &&Elf64_Phdr| offset.wrapping_sub(it.p_vaddr) < it.p_memsz;
        self.segments.iter().filter(|it| it.p_type == kind).find(holds)
    }

    /// What the loader has added to the addresses in its file.
    pub fn base(&self) -> usize {
        self.base
    }

    pub fn holds(&self, address: usize) -> bool {
        self.segment(libc::PT_LOAD, address).is_some()
    }

    fn string(&self, offset: usize) -> Option<&'static CStr> {
        // SAFETY: callers take the offset from the object's own tables.
        Some(unsafe { CStr::from_ptr(self.table::<c_char>(DT_STRTAB)?.add(offset)) })
    }

    pub fn soname(&self) -> Option<&'static CStr> {
        self.string(self.value(DT_SONAME)?)
    }

    /// The default version of the function `name`, if this object defines it.
    pub fn export(&self, name: &str) -> Option<Export> {
        self.defined(name, STT_FUNC)
    }

    /// The address of the variable `name`, if this object defines it.
    pub fn variable(&self, name: &str) -> Option<usize> {
        self.defined(name, STT_OBJECT).map(|export| export.address)
    }

    fn defined(&self, name: &str, kind: u8) -> Option<Export> {
        let symbols = self.table::<Elf64_Sym>(DT_SYMTAB)?;
        let versions = self.table::<u16>(DT_VERSYM);
        // SAFETY: a hash table gives indices of symbols, and each symbol has a version if any has.
        self.candidates(name)?.find_map(|index| unsafe {
            let symbol = symbols.add(index).cast_mut();
            let Elf64_Sym { st_name, st_info, st_shndx, st_value, .. } = symbol.read();
            let is_default = versions.is_none_or(|all| *all.add(index) & VERSION_HIDDEN == 0);
            let is_of_kind = st_shndx != 0 && st_info & 0xf == kind;
            let is_named = self.string(st_name as usize)?.to_bytes() == name.as_bytes();
            (is_default && is_of_kind && is_named).then(|| Export {
                address: self.base.wrapping_add(st_value as usize),
                value: Word {
                    owner: *self,
                    at: (&raw mut (*symbol).st_value).cast(),
                    bias: self.base,
                },
            })
        })
    }

    /// The indices of the symbols that may be called `name`.
    fn candidates(&self, name: &str) -> Option<std::ops::Range<usize>> {
        let Some(table) = self.table::<u32>(DT_GNU_HASH) else {
            // SAFETY: the second word of the older table counts the symbols.
            return Some(0..unsafe { *self.table::<u32>(DT_HASH)?.add(1) } as usize);
        };
        let hash = name.bytes().fold(5381_u32, |h, c| h.wrapping_mul(33).wrapping_add(c.into()));
        // SAFETY: the table is a header, a filter, the buckets, and a word for each symbol from
        // `first` on, whose low bit ends a bucket (`_dl_setup_hash` in glibc).
        unsafe {
            let [count, first, filter_words, _] = table.cast::<[u32; 4]>().read();
            let buckets = table.add(4 + 2 * filter_words as usize);
            let start = *buckets.add(hash.checked_rem(count)? as usize) as usize;
            let chain = buckets.add(count as usize + start.checked_sub(first.max(1) as usize)?);
            let last = (0..).find(|&step| *chain.add(step) & 1 != 0)?;
            Some(start..start + last + 1)
        }
    }

    /// The words that the loader fills with the address of a symbol.
    pub fn import_slots(&self) -> impl Iterator<Item = Word> + use<> {
        let relocations = |start, bytes| match (self.table(start), self.value(bytes)) {
            // SAFETY: the dynamic section gives this table and its size.
            (Some(start), Some(bytes)) => unsafe {
                slice::from_raw_parts::<Elf64_Rela>(start, bytes / size_of::<Elf64_Rela>())
            },
            _ => &[],
        };
        // Those that name no symbol come first, and are by far the most.
        let data = relocations(DT_RELA, DT_RELASZ).get(self.value(DT_RELACOUNT).unwrap_or(0)..);
        let all = data.unwrap_or_default().iter().chain(relocations(DT_JMPREL, DT_PLTRELSZ));
        let owner = *self;
        all.filter(|it| ADDRESS_RELOCATIONS.contains(&(it.r_info as u32)))
            .map(move |it| owner.base.wrapping_add(it.r_offset as usize) as *mut usize)
            .filter(|at| at.is_aligned())
            .map(move |at| Word { owner, at, bias: 0 })
    }

    /// The protection that the loader has left on the page at `page`, which holds `address`.
    fn protection(&self, page: usize, address: usize) -> Option<i32> {
        // It seals each page whose last byte is in that segment (`_dl_protect_relro`).
        if self.segment(libc::PT_GNU_RELRO, page + PAGE - 1).is_some() {
            return Some(libc::PROT_READ);
        }
        let flags = self.segment(libc::PT_LOAD, address)?.p_flags;
        let granted = |flag, protection| if flags & flag == 0 { 0 } else { protection };
        let (write, execute) = (libc::PROT_WRITE, libc::PROT_EXEC);
        Some(libc::PROT_READ | granted(libc::PF_W, write) | granted(libc::PF_X, execute))
    }
}

impl Word {
    /// The address that it stands for.
    pub fn get(&self) -> usize {
        // SAFETY: it is an aligned word of a loaded object. Lazy binding may write it at any time.
        unsafe { ptr::read_volatile(self.at) }.wrapping_add(self.bias)
    }

    /// Makes it stand for `address`, in this process alone.
    ///
    /// # Safety
    ///
    /// `address` can take the old one's place. The loader has finished relocating the owner, and no
    /// other thread is changing the protection of its pages.
    pub unsafe fn set(&self, address: usize) -> io::Result<()> {
        let page = self.at.addr() & !(PAGE - 1);
        let usual = self.owner.protection(page, self.at.addr()).ok_or(io::ErrorKind::NotFound)?;
        let protect = |protection| {
            // SAFETY: the page is the owner's, and never loses a right that it had.
            let done = usual & libc::PROT_WRITE != 0
                || unsafe { libc::mprotect(page as *mut _, PAGE, protection) } == 0;
            if done { Ok(()) } else { Err(io::Error::last_os_error()) }
        };
        protect(usual | libc::PROT_WRITE)?;
        // SAFETY: the word is aligned, and now writable. A reader sees one value or the other.
        unsafe { AtomicUsize::from_ptr(self.at) }.store(address.wrapping_sub(self.bias), Release);
        protect(usual)
    }
}

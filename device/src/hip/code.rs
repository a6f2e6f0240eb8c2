//! Finds where the loader has put a code object, and so its globals.
//!
//! HIP names only a module's public globals, and its copies refuse or crash on a `static` one.
//! HSA's loader says where a whole code object lies, and HSA's own copy reaches all of it.

use std::ffi::{c_int, c_uint, c_void};

use krec_capture::{Address, Range, Size};
use krec_image::Global;

use super::Gpu;
use super::abi::*;
use super::hsa::collect;
use crate::table::c_string;
use crate::{ErrorKind, Result};

/// What HIP makes of one code object on one device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Executable(u64);

unsafe extern "C" fn collect_code(_executable: u64, item: u64, list: *mut c_void) -> c_int {
    // SAFETY: whoever passes this function passes such a list with it.
    unsafe { collect(item, list) }
}

impl Gpu {
    /// Every executable of the process. Those that a load adds are that module's.
    pub fn executables(&self) -> Result<Vec<Executable>> {
        let (hsa, mut all) = (&self.rocm.hsa, Vec::<u64>::new());
        let iterate = hsa.loader()?.hsa_ven_amd_loader_iterate_executables;
        // SAFETY: the visitor gets its list.
        let status = iterate.map(|iterate| unsafe { iterate(collect, (&raw mut all).cast()) });
        hsa.check("hsa_ven_amd_loader_iterate_executables", status)?;
        Ok(all.into_iter().map(Executable).collect())
    }

    /// Where each of `globals` lies, in that one of `candidates` which was made on this device from
    /// `code`, and holds `kernel`. They must not be unloaded meanwhile.
    pub fn place_globals(
        &self,
        globals: &[Global],
        code: &[u8],
        kernel: &str,
        candidates: &[Executable],
    ) -> Result<Vec<(Global, Range)>> {
        if globals.is_empty() {
            return Ok(Vec::new());
        }
        let delta = self.load_delta(code, kernel, candidates)?;
        let place = |global: &Global| {
            let start = Address(global.link_address?.wrapping_add(delta));
            (global.size > 0).then(|| (global.clone(), Range::new(start, Size(global.size))))
        };
        let placed: Vec<_> = globals.iter().filter_map(place).collect();
        self.in_code.lock().extend(placed.iter().map(|(_, range)| (range.start, *range)));
        Ok(placed)
    }

    /// What the loader has added to the addresses in the code object.
    fn load_delta(&self, code: &[u8], kernel: &str, candidates: &[Executable]) -> Result<u64> {
        let (hsa, descriptor) = (&self.rocm.hsa, c_string(&format!("{kernel}.kd"))?);
        let loader = hsa.loader()?;
        let info = |object: u64, attribute: c_uint| {
            let (get, mut value) = (loader.hsa_ven_amd_loader_loaded_code_object_get_info?, 0u64);
            // SAFETY: the loader has named the object, and these attributes are 64 bits wide.
            (unsafe { get(object, attribute, (&raw mut value).cast()) } == 0).then_some(value)
        };
        let mut objects = Vec::<u64>::new();
        for &Executable(executable) in candidates {
            let iterate = loader.hsa_ven_amd_loader_executable_iterate_loaded_code_objects;
            // SAFETY: the executable is loaded, the pointers are to locals, and the visitor gets
            // its list.
            unsafe {
                let has_kernel = hsa.hsa_executable_get_symbol_by_name(
                    executable,
                    descriptor.as_ptr(),
                    &self.agent,
                    &mut 0,
                );
                has_kernel
                    .ok()
                    .and(iterate)
                    .map(|iterate| iterate(executable, collect_code, (&raw mut objects).cast()));
            }
        }
        objects.retain(|&object| {
            info(object, HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_AGENT) == Some(self.agent)
        });
        // Several source files may each have a kernel of one name.
        for (attribute, wanted) in [
            (
                HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_CODE_OBJECT_STORAGE_MEMORY_BASE,
                code.as_ptr().addr(),
            ),
            (
                HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_CODE_OBJECT_STORAGE_MEMORY_SIZE,
                code.len(),
            ),
        ] {
            let fits = |object: &u64| info(*object, attribute) == Some(wanted as u64);
            if objects.iter().any(fits) {
                objects.retain(fits);
            }
        }
        let delta = match objects[..] {
            [object] => info(object, HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_LOAD_DELTA),
            _ => None,
        };
        let count = objects.len();
        delta.ok_or_else(|| {
            ErrorKind::NotFound
                .because(format!("{count} of the loaded code objects could be this kernel's"))
        })
    }

    /// Whether `address` is in a global that [`place_globals`](Self::place_globals) has found. If
    /// its code has gone since, no harm is done: HSA's copy works on other memory too.
    pub(super) fn is_in_code(&self, address: Address) -> bool {
        self.in_code
            .lock()
            .range(..=address)
            .next_back()
            .is_some_and(|(_, range)| range.contains(address))
    }
}

//! Exports and their look-up, against NVIDIA's own library.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{CStr, CString, c_char};
use std::fs;
use std::path::Path;
use std::process::Command;

use libloading::Library;
use object::{Object, ObjectSymbol};

use crate::support::*;

type Resolver = unsafe extern "C" fn(*const c_char, *mut usize, i32, u64, *mut u32) -> u32;

/// The API's exports by address. The `cudbg` ones are for debuggers.
struct Driver {
    library: Library,
    names: BTreeMap<usize, String>,
}

impl Driver {
    fn open(path: &Path) -> Self {
        // SAFETY: neither driver does anything when it is loaded.
        let library = unsafe { Library::new(path) }.unwrap();
        let bytes = fs::read(path).unwrap();
        let file = object::File::parse(&*bytes).unwrap();
        let defined = file.dynamic_symbols().filter(|symbol| symbol.is_definition());
        let names =
            defined.map(|symbol| symbol.name().unwrap()).filter(|it| !it.starts_with("cudbg"));
        // SAFETY: only the address is used.
        let address = |name| unsafe { *library.get::<usize>(name).unwrap() };
        let names = names.map(|name| (address(name), name.to_owned())).collect();
        Self { library, names }
    }

    /// What a resolver answers, with 7 for what it leaves alone. The older has no outcome.
    fn resolver(&self, abi: &str) -> impl Fn(&CStr, i32, u64) -> (u32, Result<String, usize>, u32) {
        // SAFETY: this is the type in `cuda.h`.
        let resolve = unsafe { *self.library.get::<Resolver>(abi).unwrap() };
        move |name, version, flags| {
            let (mut address, mut outcome) = (7, 7);
            let status =
                status!(resolve(name.as_ptr(), &mut address, version, flags, &mut outcome));
            (status, self.names.get(&address).cloned().ok_or(address), outcome)
        }
    }
}

#[test]
fn exports_and_resolvers_match_the_real_driver() {
    let Some(tools) = krec_test_tools::tool("libcuda") else { return };
    alone(&[("SIM_API_VERSION", "13020")], || {
        let real = Driver::open(&tools.join("595.45.04/cuda-compat/libcuda.so.1"));
        let simulated = Driver::open(&library());
        let names = BTreeSet::from_iter(real.names.values());
        assert_eq!(BTreeSet::from_iter(simulated.names.values()), names);
        assert_eq!(names.len(), 702);

        let releases =
            (2..=13).flat_map(|major| (0..10).map(move |minor| major * 1000 + minor * 10));
        let versions = Vec::from_iter(releases.chain([-1, 0, 11029, 13021]));
        let bases = names.iter().flat_map(|name| [name, name.split('_').next().unwrap()]);
        let bases = BTreeSet::from_iter(bases.chain(["", "cuNothing"]));
        for abi in ["cuGetProcAddress", "cuGetProcAddress_v2"] {
            let (expected, found) = (real.resolver(abi), simulated.resolver(abi));
            for name in bases.iter().map(|&name| CString::new(name).unwrap()) {
                let every = versions.iter().flat_map(|&version| [(version, 0), (version, 2)]);
                for (version, flags) in every.chain([(12000, 1), (12000, 3), (12000, 4)]) {
                    let answers = (found(&name, version, flags), expected(&name, version, flags));
                    assert_eq!(answers.0, answers.1, "{abi}({name:?}, {version}, {flags})");
                }
            }
        }
    });
}

#[test]
fn the_resolver_never_answers_with_a_preloaded_function() {
    let folder = tempfile::tempdir().unwrap();
    let (source, preload) = (folder.path().join("preload.c"), folder.path().join("preload.so"));
    fs::write(&source, "int cuInit(unsigned flags) { return 1234 + flags; }").unwrap();
    let mut compile = Command::new("cc");
    compile.args(["-shared", "-fPIC", "-o"]).args([&preload, &source]).env_remove("LD_PRELOAD");
    assert!(compile.status().unwrap().success());
    alone(&[("LD_PRELOAD", preload.to_str().unwrap())], || {
        // SAFETY: the name is a C string.
        assert!(!unsafe { libc::dlsym(libc::RTLD_DEFAULT, c"cuInit".as_ptr()) }.is_null());
        let driver = Driver::open(&library());
        let (_, found, _) = driver.resolver("cuGetProcAddress_v2")(c"cuInit", 13000, 0);
        assert_eq!(found.as_deref(), Ok("cuInit"));
    });
}

#[test]
fn an_older_api_lacks_newer_calls() {
    with(&[("SIM_API_VERSION", "12030")], |gpu| {
        assert_eq!(get!(cuDriverGetVersion()), 12030);
        fails!(CUDA_ERROR_NOT_SUPPORTED, cuFuncLoad(gpu.function(c"add")));
        let driver = Driver::open(&library());
        let resolve = driver.resolver("cuGetProcAddress_v2");
        assert_eq!(resolve(c"cuFuncLoad", 12030, 0), (0, Err(0), 1));
        assert_eq!(resolve(c"cuCtxCreate", 12030, 0), (0, Ok("cuCtxCreate_v3".into()), 0));
        assert_eq!(resolve(c"cuInit", 12040, 0).0, 1);
    });
}

//! Loading and linking code.

use std::ffi::{CStr, CString};
use std::path::Path;
use std::process::Command;
use std::{fs, slice};

use CUjit_option::*;
use CUjitInputType::*;

use crate::support::*;

const SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/driver/kernels.ptx");

fn load(image: *const u8) -> Result<CUmodule, CUresult> {
    let mut module = null_mut();
    match status!(cuModuleLoadData(&mut module, image.cast())) {
        CUDA_SUCCESS => Ok(module),
        status => Err(status),
    }
}

fn global(module: CUmodule, name: &CStr) -> u64 {
    get!(cuModuleGetGlobal_v2(null_mut(), module, name.as_ptr()))
}

/// Checks that a module of the test kernels runs, and that its variables are relocated.
fn exercise(gpu: Gpu, module: CUmodule) {
    let numbers = global(module, c"numbers");
    assert_eq!(download(global(module, c"second"), 8), (numbers + 4).to_le_bytes());
    let result = global(module, c"zeros");
    Gpu { module, ..gpu }.add(LEGACY, result, numbers + 8, 4);
    assert_eq!([result, result + 4].map(read), [7, 0]);
    ok!(cuModuleUnload(module));
}

/// What one of NVIDIA's tools makes of the test kernels.
fn compile(tools: &Path, flags: &str) -> Vec<u8> {
    let output = tempfile::NamedTempFile::new().unwrap();
    let mut nvcc = Command::new(tools.join("cuda/bin/nvcc"));
    nvcc.args(flags.split(' ')).arg(SOURCE).arg("-o").arg(output.path());
    assert!(nvcc.status().unwrap().success());
    fs::read(output.path()).unwrap()
}

#[test]
fn an_image_is_copied_at_load_or_read_from_a_file() {
    on_gpu(|gpu| {
        let mut image = KERNELS.as_bytes().to_vec();
        let module = load(image.as_ptr()).unwrap();
        image.fill(0);
        exercise(gpu, module);
        let path = CString::new(SOURCE).unwrap();
        exercise(gpu, get!(cuModuleLoad(path.as_ptr())));
        fails!(CUDA_ERROR_FILE_NOT_FOUND, cuModuleLoad(&mut null_mut(), c"/no/such".as_ptr()));
        assert_eq!(load(c"junk".as_ptr().cast()), Err(CUDA_ERROR_INVALID_IMAGE));
        fails!(
            CUDA_ERROR_NOT_FOUND,
            cuModuleGetFunction(&mut null_mut(), gpu.module, c"no".as_ptr())
        );
    });
}

#[test]
fn an_unloaded_modules_handles_come_back() {
    on_gpu(|gpu| {
        let functions = |module| {
            let mut all = vec![null_mut(); get!(cuModuleGetFunctionCount(module)) as usize];
            ok!(cuModuleEnumerateFunctions(all.as_mut_ptr(), all.len() as u32, module));
            all
        };
        let mut before = functions(gpu.module);
        ok!(cuModuleUnload(gpu.module));
        fails!(CUDA_ERROR_INVALID_HANDLE, cuFuncLoad(before[0]));
        assert_eq!(load(KERNELS.as_ptr()), Ok(gpu.module));
        before.reverse();
        assert_eq!((before.len(), functions(gpu.module)), (4, before));
    });
}

#[test]
fn an_unknown_instruction_fails_the_load_and_is_named() {
    let stderr = with(&[], |_| {
        let (image, mut log) = (KERNELS.replace("add.u32", "frob.u32"), [0_u8; 200]);
        let mut names = [CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
        let mut values = [log.as_mut_ptr().cast(), 200 as _];
        let (names, slots) = (names.as_mut_ptr(), values.as_mut_ptr());
        fails!(
            CUDA_ERROR_INVALID_PTX,
            cuModuleLoadDataEx(&mut null_mut(), void(&*image), 2, names, slots)
        );
        assert!(String::from_utf8_lossy(&log[..values[1] as usize]).contains("frob"));
        assert_eq!(load(KERNELS.replace("sm_80", "sm_90").as_ptr()), Err(CUDA_ERROR_INVALID_PTX));
    });
    assert!(stderr.contains("frob"), "{stderr}");
}

#[test]
fn compiled_images_need_the_right_architecture_and_some_ptx() {
    let Some(tools) = krec_test_tools::tool("cuda13") else { return };
    let stderr = with(&[], |gpu| {
        let usable = [
            "-cubin -arch=sm_80 -lineinfo",
            "-fatbin -arch=sm_80",
            "-fatbin -gencode=arch=compute_80,code=sm_80 -lineinfo -Xfatbin=-compress-all",
        ];
        for flags in usable {
            exercise(gpu, load(compile(&tools, flags).as_ptr()).unwrap());
        }
        let refused = [
            ("-cubin -arch=sm_86 -lineinfo", CUDA_ERROR_NO_BINARY_FOR_GPU),
            ("-fatbin -arch=sm_90", CUDA_ERROR_NO_BINARY_FOR_GPU),
            ("-cubin -arch=sm_80", CUDA_ERROR_NOT_SUPPORTED),
        ];
        for (flags, expected) in refused {
            assert_eq!(load(compile(&tools, flags).as_ptr()), Err(expected), "{flags}");
        }
    });
    assert!(stderr.contains("holds no PTX"), "{stderr}");
}

#[test]
fn only_a_version_2_wrapper_falls_back_on_its_prelinked_list() {
    let Some(tools) = krec_test_tools::tool("cuda13") else { return };
    on_gpu(|gpu| {
        let [usable, foreign] =
            ["80", "90"].map(|sm| compile(&tools, &format!("-fatbin -arch=sm_{sm}")));
        let list = [usable.as_ptr(), null()];
        let wrapped = |version: u64, fatbin: &[u8]| {
            let wrapper = [version << 32 | 0x4662_43B1, void(fatbin) as u64, void(&list) as u64];
            load(wrapper.as_ptr().cast())
        };
        exercise(gpu, wrapped(1, &usable).unwrap());
        exercise(gpu, wrapped(2, &foreign).unwrap());
        assert_eq!(wrapped(1, &foreign), Err(CUDA_ERROR_NO_BINARY_FOR_GPU));
        assert_eq!(wrapped(3, &usable), Err(CUDA_ERROR_INVALID_IMAGE));
    });
}

fn link(parts: &[&str]) -> Result<Vec<u8>, CUresult> {
    let mut state = null_mut();
    ok!(cuLinkCreate_v2(0, null_mut(), null_mut(), &mut state));
    for &part in parts {
        let add = |kind| {
            status!(cuLinkAddData_v2(
                state,
                kind,
                void(part),
                part.len(),
                null(),
                0,
                null_mut(),
                null_mut()
            ))
        };
        assert_eq!(add(CU_JIT_INPUT_CUBIN), CUDA_ERROR_INVALID_IMAGE);
        assert_eq!(add(CU_JIT_INPUT_PTX), CUDA_SUCCESS);
    }
    let (mut cubin, mut size) = (null_mut(), 0);
    let result = match status!(cuLinkComplete(state, &mut cubin, &mut size)) {
        // SAFETY: the image is valid until the state is destroyed.
        CUDA_SUCCESS => Ok(unsafe { slice::from_raw_parts(cubin.cast::<u8>(), size) }.to_vec()),
        status => Err(status),
    };
    ok!(cuLinkDestroy(state));
    result
}

#[test]
fn the_linker_joins_modules_into_a_cubin_that_loads() {
    let user = ".version 8.0\n.target sm_80\n.address_size 64\n\
        .extern .global .align 4 .u32 numbers[4];\n\
        .visible .global .align 8 .u64 third = generic(numbers) + 8;\n";
    on_gpu(|gpu| {
        assert_eq!(link(&[user]), Err(CUDA_ERROR_INVALID_PTX));
        let module = load(link(&[user, KERNELS]).unwrap().as_ptr()).unwrap();
        let third = download(global(module, c"third"), 8);
        assert_eq!(third, (global(module, c"numbers") + 8).to_le_bytes());
        exercise(gpu, module);
    });
}

#[test]
fn the_linkers_cubin_describes_what_nvidias_does() {
    let Some(tools) = krec_test_tools::tool("cuda13") else { return };
    on_gpu(|_| {
        let describe = |cubin: &[u8]| {
            assert_eq!(krec_image::cuda::cubin_sm(cubin), Ok(80));
            let mut contents = krec_image::cuda::read(cubin, 80).unwrap();
            contents.kernels.sort_by(|a, b| a.name.cmp(&b.name));
            contents.globals.sort_by(|a, b| a.name.cmp(&b.name));
            contents
        };
        let expected = describe(&compile(&tools, "-cubin -arch=sm_80"));
        assert_eq!((expected.kernels.len(), expected.globals.len()), (4, 4));
        assert_eq!(describe(&link(&[KERNELS]).unwrap()), expected);
    });
}

//! What a launch is checked against.

use CUfunction_attribute::*;
use CUlaunchAttributeID::*;

use crate::support::*;

const INVALID: CUresult = CUDA_ERROR_INVALID_VALUE;

/// Launches a kernel that has no parameters, with each attribute's first word given.
fn shaped(
    function: CUfunction,
    (grid, block, shared): ([u32; 3], [u32; 3], u32),
    attributes: &[(CUlaunchAttributeID, i32)],
) -> CUresult {
    let mut attributes = Vec::from_iter(attributes.iter().map(|&(id, word)| {
        let mut value = CUlaunchAttributeValue { pad: [0; 64] };
        value.priority = word;
        CUlaunchAttribute { id, pad: [0; 4], value }
    }));
    let config = CUlaunchConfig {
        gridDimX: grid[0],
        gridDimY: grid[1],
        gridDimZ: grid[2],
        blockDimX: block[0],
        blockDimY: block[1],
        blockDimZ: block[2],
        sharedMemBytes: shared,
        hStream: LEGACY,
        attrs: attributes.as_mut_ptr(),
        numAttrs: attributes.len() as u32,
    };
    status!(cuLaunchKernelEx(&config, function, null_mut(), null_mut()))
}

fn library_kernel(name: &std::ffi::CStr) -> (CUlibrary, CUkernel) {
    let image = KERNELS.as_ptr().cast();
    let library =
        get!(cuLibraryLoadData(image, null_mut(), null_mut(), 0, null_mut(), null_mut(), 0));
    (library, get!(cuLibraryGetKernel(library, name.as_ptr())))
}

#[test]
fn shapes_are_held_to_the_device_and_the_kernel() {
    on_gpu(|gpu| {
        let cases = [
            (c"capped", [2, 3, 4], [4, 4, 4], CUDA_SUCCESS),
            (c"capped", [1, 1, 1], [65, 1, 1], INVALID),
            (c"capped", [1, 0, 1], [1, 1, 1], INVALID),
            (c"capped", [1, 65536, 1], [1, 1, 1], INVALID),
            (c"fixed", [1, 1, 1], [8, 4, 1], CUDA_SUCCESS),
            (c"fixed", [1, 1, 1], [32, 1, 1], INVALID),
        ];
        for (name, grid, block, expected) in cases {
            assert_eq!(shaped(gpu.function(name), (grid, block, 0), &[]), expected, "{block:?}");
        }
        let mut arguments = [void(&0_u64); 3];
        let (add, arguments) = (gpu.function(c"add"), arguments.as_mut_ptr());
        fails!(INVALID, cuLaunchKernel(add, 1, 1, 1, 32, 33, 1, 0, LEGACY, arguments, null_mut()));
        fails!(INVALID, cuLaunchKernel(add, 1, 1, 1, 1, 1, 65, 0, LEGACY, arguments, null_mut()));
        ok!(cuCtxSynchronize());
    });
}

#[test]
fn large_shared_memory_needs_an_attribute_and_the_functions_overrides_the_kernels() {
    on_gpu(|_| {
        let (_, kernel) = library_kernel(c"capped");
        let attempt = |shared| shaped(kernel.cast(), ([1; 3], [1; 3], shared), &[]);
        let most = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        assert_eq!([48 << 10, (48 << 10) + 1].map(attempt), [CUDA_SUCCESS, INVALID]);
        fails!(INVALID, cuKernelSetAttribute(most, 164 << 10, kernel, 0));
        ok!(cuKernelSetAttribute(most, 100_000, kernel, 0));
        assert_eq!([100_000, 100_001].map(attempt), [CUDA_SUCCESS, INVALID]);
        let function = get!(cuKernelGetFunction(kernel));
        ok!(cuFuncSetAttribute(function, most, 10));
        assert_eq!([10, 11].map(attempt), [CUDA_SUCCESS, INVALID]);
        assert_eq!(get!(cuKernelGetAttribute(most, kernel, 0)), 100_000);
        fails!(INVALID, cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_NUM_REGS, 1));
    });
}

#[test]
fn a_cooperative_grid_must_be_resident() {
    on_gpu(|gpu| {
        let function = gpu.function(c"capped");
        let count = CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT;
        let each = get!(cuOccupancyMaxActiveBlocksPerMultiprocessor(function, 64, 40_000));
        assert_eq!(each, 4);
        let most = (each * get!(cuDeviceGetAttribute(count, 0))) as u32;
        let too_large = CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE;
        for (blocks, expected) in [(most, CUDA_SUCCESS), (most + 1, too_large)] {
            let (shape, none) = (([blocks, 1, 1], [64, 1, 1], 40_000), null_mut());
            assert_eq!(shaped(function, shape, &[(CU_LAUNCH_ATTRIBUTE_COOPERATIVE, 1)]), expected);
            fails!(
                expected,
                cuLaunchCooperativeKernel(function, blocks, 1, 1, 64, 1, 1, 40_000, LEGACY, none)
            );
        }
        let mut block = 0;
        let grid = get!(cuOccupancyMaxPotentialBlockSize(&mut block, function, None, 40_000, 0));
        assert_eq!((grid as u32, block), (most, 64));
    });
}

#[test]
fn launch_attributes_are_checked() {
    on_gpu(|gpu| {
        let attempt =
            |id, word| shaped(gpu.function(c"capped"), ([2; 3], [1; 3], 0), &[(id, word)]);
        assert_eq!(attempt(CU_LAUNCH_ATTRIBUTE_PRIORITY, -1), CUDA_SUCCESS);
        assert_eq!(
            attempt(CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, 2),
            CUDA_ERROR_INVALID_CLUSTER_SIZE
        );
        assert_eq!(attempt(CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY, 1), INVALID);
        assert_eq!(attempt(CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT, 101), INVALID);
        assert_eq!(
            attempt(CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT, 8),
            CUDA_ERROR_INVALID_HANDLE
        );
    });
}

#[test]
fn arguments_come_one_way_in_full_and_are_copied_at_launch() {
    on_gpu(|gpu| {
        let (add, value) = (gpu.function(c"add"), word(1));
        let mut buffer = [value, value, 2, 0];
        let attempt = |buffer: &[u64; 4], size: usize, pointers| {
            let mut extra = [1 as _, void(buffer), 2 as _, void(&size), null_mut()];
            status!(cuLaunchKernel(add, 1, 1, 1, 1, 1, 1, 0, LEGACY, pointers, extra.as_mut_ptr()))
        };
        assert_eq!(attempt(&buffer, 20, [void(&value); 3].as_mut_ptr()), INVALID);
        assert_eq!(attempt(&buffer, 16, null_mut()), INVALID);
        assert_eq!(attempt(&buffer, 32, null_mut()), CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES);
        assert_eq!(shaped(add, ([1; 3], [1; 3], 0), &[]), INVALID);
        assert_eq!(attempt(&buffer, 20, null_mut()), CUDA_SUCCESS);
        buffer[2] = 100;
        assert_eq!(attempt(&buffer, 20, null_mut()), CUDA_SUCCESS);
        assert_eq!(read(value), 103);
    });
}

#[test]
fn handles_are_typed_and_end_with_their_library() {
    on_gpu(|gpu| {
        let ((library, kernel), value) = (library_kernel(c"add"), word(1));
        let (wrong, mut size) = (CUDA_ERROR_INVALID_HANDLE, 0);
        fails!(wrong, cuFuncGetParamInfo(kernel.cast(), 2, &mut 0, &mut size));
        fails!(wrong, cuKernelGetFunction(&mut null_mut(), gpu.function(c"add").cast()));
        fails!(wrong, cuStreamQuery(gpu.module.cast()));
        ok!(cuKernelGetParamInfo(kernel, 2, &mut 0, &mut size));
        assert_eq!(size, 4);
        fails!(INVALID, cuKernelGetParamInfo(kernel, 3, &mut 0, &mut size));

        let module = get!(cuFuncGetModule(get!(cuKernelGetFunction(kernel))));
        assert_eq!(get!(cuLibraryGetModule(library)), module);
        fails!(CUDA_ERROR_NOT_PERMITTED, cuModuleUnload(module));
        assert_eq!(launch(kernel.cast(), LEGACY, value, value, 1), CUDA_SUCCESS);
        ok!(cuLibraryUnload(library));
        assert_eq!(launch(kernel.cast(), LEGACY, value, value, 1), wrong);
        assert_eq!(read(value), 2);
    });
}

#[test]
fn a_kernel_prints_to_stdout_even_if_it_then_traps() {
    let image = c".version 8.0\n.target sm_80\n.address_size 64
        .extern .func (.param .b32 count) vprintf(.param .b64 format, .param .b64 values);
        .global .b8 text[5] = {72, 101, 121, 10, 0};
        .visible .entry greet() {
            .reg .b64 %rd;
            .param .b64 format; .param .b64 values; .param .b32 count;
            cvta.global.u64 %rd, text;
            st.param.b64 [format], %rd;
            st.param.b64 [values], 0;
            call.uni (count), vprintf, (format, values);
            trap;
        }";
    let output = child(&[], || {
        let gpu = Gpu::new(0);
        let gpu = Gpu { module: get!(cuModuleLoadData(image.as_ptr().cast())), ..gpu };
        assert_eq!(shaped(gpu.function(c"greet"), ([1; 3], [1; 3], 0), &[]), CUDA_SUCCESS);
        fails!(CUDA_ERROR_LAUNCH_FAILED, cuCtxSynchronize());
    });
    assert!(output.status.success() && output.stdout.ends_with(b"Hey\n"), "{output:?}");
}

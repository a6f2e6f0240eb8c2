//! Allocations, copies and fills.

use std::os::unix::process::ExitStatusExt;

use CUpointer_attribute::*;
use proptest::prelude::*;
use proptest::test_runner::{Config, TestRunner};

use crate::support::*;

#[test]
fn the_host_faults_on_device_memory() {
    let output = child(&[], || {
        Gpu::new(0);
        peek(word(1));
    });
    assert_eq!(output.status.signal(), Some(libc::SIGSEGV));
}

#[test]
fn new_and_reused_memory_holds_junk() {
    on_gpu(|_| {
        let (_neighbour, managed) = (allocate(1), get!(cuMemAllocManaged(100, 1)));
        assert!(!download(managed, 100).contains(&0));
        for size in [100, 3 * GRANULE] {
            let first = allocate(size);
            assert!(!download(first, size).contains(&0));
            ok!(cuMemsetD8_v2(first, 0, size));
            ok!(cuMemFree_v2(first));
            assert_eq!(allocate(size), first);
            assert!(!download(first, size).contains(&0));
        }
    });
}

#[test]
fn small_allocations_share_a_granule_but_copies_stay_inside_each() {
    on_gpu(|_| {
        let (first, second) = (allocate(513), allocate(1));
        assert_eq!((first % GRANULE as u64, second - first), (0, 1024));
        let (mut base, mut size) = (0, 0);
        ok!(cuMemGetAddressRange_v2(&mut base, &mut size, first + 512));
        assert_eq!((base, size), (first, 513));
        fails!(CUDA_ERROR_NOT_FOUND, cuMemGetAddressRange_v2(&mut base, &mut size, first + 513));
        fails!(CUDA_ERROR_INVALID_VALUE, cuMemsetD8_v2(first + 1, 0, 513));
        fails!(CUDA_ERROR_INVALID_VALUE, cuMemcpyDtoD_v2(first, second, 2));
        fails!(CUDA_ERROR_INVALID_VALUE, cuMemcpyHtoD_v2(first, second as _, 1));
        fails!(CUDA_ERROR_INVALID_VALUE, cuMemsetD32_v2(first + 2, 0, 1));
        fails!(CUDA_ERROR_INVALID_VALUE, cuMemFree_v2(first + 1));
    });
}

#[test]
fn memory_runs_out_and_comes_back() {
    with(&[("SIM_MEMORY", "8388608")], |_| {
        let most = allocate(3 * GRANULE);
        assert_eq!(get!(cuMemGetInfo_v2(&mut 0)), 0);
        fails!(CUDA_ERROR_OUT_OF_MEMORY, cuMemAlloc_v2(&mut 0, 1));
        fails!(CUDA_ERROR_OUT_OF_MEMORY, cuMemAlloc_v2(&mut 0, usize::MAX));
        ok!(cuMemFreeAsync(most, LEGACY));
        fails!(CUDA_ERROR_INVALID_VALUE, cuMemFreeAsync(most, LEGACY));
        for _ in 0..3 {
            let pooled = get!(cuMemAllocAsync(3 * GRANULE, LEGACY));
            ok!(cuMemFreeAsync(pooled, LEGACY));
        }
    });
}

#[test]
fn large_fills_and_copies_stay_sparse() {
    with(&[("SIM_MEMORY", "68719476736")], |_| {
        let (size, copied) = (60 << 30, 256 << 20);
        let memory = allocate(size);
        ok!(cuMemsetD32_v2(memory, 7, size / 8));
        ok!(cuMemcpyDtoD_v2(memory + (size - copied) as u64, memory + 4, copied));
        assert_eq!(read(memory + size as u64 - 4), 7);
        let status = std::fs::read_to_string("/proc/self/status").unwrap();
        let resident = status.split("VmRSS:").nth(1).unwrap().split_whitespace().next().unwrap();
        assert!(resident.parse::<u64>().unwrap() < 128 << 10, "{resident} KiB");
    });
}

#[test]
fn copies_and_fills_agree_with_a_plain_array() {
    const SIZE: usize = 300_000;
    on_gpu(|_| {
        let operation = (0..3, 0..SIZE / 2, 0..SIZE / 2, 1..SIZE / 2, any::<u16>());
        let operations = prop::collection::vec(operation, 1..12);
        let config = Config { cases: 32, failure_persistence: None, ..Config::default() };
        let rng = TestRunner::deterministic().new_rng();
        let result = TestRunner::new_with_rng(config, rng).run(&operations, |operations| {
            let (memory, other) = (allocate(SIZE), allocate(SIZE));
            let (mut model, source) = (download(memory, SIZE), download(other, SIZE));
            for (kind, to, from, size, value) in operations {
                let (to, size) = (to & !1, size & !1);
                let (address, part) = (memory + to as u64, &mut model[to..to + size]);
                if kind == 0 {
                    part.copy_from_slice(&value.to_le_bytes().repeat(size / 2));
                    ok!(cuMemsetD16_v2(address, value, size / 2));
                } else if kind == 1 {
                    part.iter_mut().enumerate().for_each(|(at, byte)| *byte = (at % 251) as u8);
                    ok!(cuMemcpyHtoD_v2(address, void(part), size));
                } else {
                    part.copy_from_slice(&source[from..from + size]);
                    ok!(cuMemcpy(address, other + from as u64, size));
                }
            }
            prop_assert!(download(memory, SIZE) == model);
            Ok(())
        });
        result.unwrap();
    });
}

#[test]
fn rectangles_follow_their_pitch() {
    on_gpu(|_| {
        let mut pitch = 0;
        let memory = get!(cuMemAllocPitch_v2(&mut pitch, 4, 3, 4));
        assert_eq!(pitch, 512);
        ok!(cuMemsetD2D8_v2(memory, pitch, 9, 4, 3));
        let rows = [1_u8, 2, 0, 3, 4, 0];
        let mut copy = CUDA_MEMCPY2D {
            srcXInBytes: 0,
            srcY: 0,
            srcMemoryType: CUmemorytype::CU_MEMORYTYPE_HOST,
            srcHost: void(&rows),
            srcDevice: 0,
            srcArray: null_mut(),
            srcPitch: 3,
            dstXInBytes: 1,
            dstY: 1,
            dstMemoryType: CUmemorytype::CU_MEMORYTYPE_DEVICE,
            dstHost: null_mut(),
            dstDevice: memory,
            dstArray: null_mut(),
            dstPitch: pitch,
            WidthInBytes: 2,
            Height: 2,
        };
        ok!(cuMemcpy2D_v2(&copy));
        let found = [0, 512, 1024].map(|row| download(memory + row, 4));
        assert_eq!(found, [[9, 9, 9, 9], [9, 1, 2, 9], [9, 3, 4, 9]]);
        copy.dstY = 2;
        fails!(CUDA_ERROR_INVALID_VALUE, cuMemcpy2D_v2(&copy));
    });
}

#[test]
fn pinned_copies_are_deferred_and_pageable_sources_are_staged() {
    on_gpu(|_| {
        let (stream, memory, source, result) = (non_blocking(), word(0), pinned(1), pinned(0));
        ok!(cuMemcpyHtoDAsync_v2(memory, source as _, 4, stream));
        ok!(cuMemcpyDtoHAsync_v2(result as _, memory, 4, stream));
        poke(source, 2);
        assert_eq!(peek(result), 0);
        ok!(cuStreamSynchronize(stream));
        assert_eq!(peek(result), 2);

        let pageable = (&raw mut *Box::leak(Box::new(3_u32))) as u64;
        ok!(cuMemcpyHtoDAsync_v2(memory, pageable as _, 4, stream));
        poke(pageable, 4);
        assert_eq!(read(memory), 2);
        ok!(cuMemcpyDtoHAsync_v2(pageable as _, memory, 4, stream));
        assert_eq!(peek(pageable), 3);
    });
}

#[test]
fn synchronous_uploads_and_fills_return_early_without_sync_memops() {
    on_gpu(|_| {
        let (stream, memory, seen) = (non_blocking(), word(0), pinned(0));
        let look = || {
            ok!(cuMemcpyDtoHAsync_v2(seen as _, memory, 4, stream));
            ok!(cuStreamSynchronize(stream));
            peek(seen)
        };
        ok!(cuMemcpyHtoD_v2(memory, void(&1_u32), 4));
        ok!(cuMemsetD32_v2(memory, 2, 1));
        assert_eq!(look(), 0);
        ok!(cuPointerSetAttribute(void(&1_u32), CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, memory));
        ok!(cuMemcpyHtoD_v2(memory, void(&3_u32), 4));
        assert_eq!(look(), 3);
        ok!(cuPointerSetAttribute(void(&0_u32), CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, memory));
        ok!(cuCtxSetFlags(CUctx_flags::CU_CTX_SYNC_MEMOPS as u32));
        ok!(cuMemsetD32_v2(memory, 4, 1));
        assert_eq!(look(), 4);
    });
}

#[test]
fn a_free_waits_unless_the_memory_is_from_a_pool() {
    on_gpu(|gpu| {
        let (stream, result, plain) = (non_blocking(), pinned(0), word(6));
        let pooled = get!(cuMemAllocAsync(4, stream));
        ok!(cuStreamSynchronize(stream));
        gpu.add(stream, result, plain, 1);
        ok!(cuMemFree_v2(pooled));
        assert_eq!(peek(result), 0);
        ok!(cuMemFree_v2(plain));
        assert_eq!(peek(result), 7);
    });
}

#[test]
fn pool_memory_is_usable_only_in_stream_order() {
    on_gpu(|_| {
        let stream = non_blocking();
        let pooled = get!(cuMemAllocAsync(4, stream));
        ok!(cuMemsetD32_v2(pooled, 1, 1));
        ok!(cuStreamSynchronize(LEGACY));
        ok!(cuStreamSynchronize(stream));
        assert_ne!(read(pooled), 1);
    });
}

#[test]
fn kernels_reach_managed_and_registered_memory_but_not_pageable() {
    on_gpu(|gpu| {
        let managed = get!(cuMemAllocManaged(4, 1));
        let own = (&raw mut *Box::leak(Box::new(20_u32))) as u64;
        ok!(cuMemHostRegister_v2(own as _, 4, 0));
        fails!(CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED, cuMemHostRegister_v2(own as _, 4, 0));
        gpu.add(LEGACY, managed, get!(cuMemHostGetDevicePointer_v2(own as _, 0)), 1);
        ok!(cuMemHostUnregister(own as _));
        assert_eq!(peek(managed), 21);
        gpu.add(LEGACY, managed, own, 1);
        fails!(CUDA_ERROR_ILLEGAL_ADDRESS, cuCtxSynchronize());
    });
}

#[test]
fn pointer_attributes_describe_an_allocation() {
    on_gpu(|gpu| {
        let (memory, host) = (allocate(100), pinned(0));
        let of = |which| attribute(which, memory + 99);
        assert_eq!(of(CU_POINTER_ATTRIBUTE_CONTEXT), Ok(gpu.context as u64));
        assert_eq!(of(CU_POINTER_ATTRIBUTE_RANGE_START_ADDR), Ok(memory));
        assert_eq!(of(CU_POINTER_ATTRIBUTE_RANGE_SIZE), Ok(100));
        assert_eq!(of(CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE), Ok(1));
        assert_eq!(of(CU_POINTER_ATTRIBUTE_HOST_POINTER), Err(CUDA_ERROR_INVALID_VALUE));
        assert_eq!(of(CU_POINTER_ATTRIBUTE_MEMORY_TYPE), Ok(2));
        assert_eq!(attribute(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, host), Ok(1));

        let id = of(CU_POINTER_ATTRIBUTE_BUFFER_ID).unwrap();
        ok!(cuMemFree_v2(memory));
        assert_eq!(of(CU_POINTER_ATTRIBUTE_MEMORY_TYPE), Err(CUDA_ERROR_INVALID_VALUE));
        let (mut which, mut kind) = (CU_POINTER_ATTRIBUTE_MEMORY_TYPE, [9_u32, 9]);
        ok!(cuPointerGetAttributes(1, &mut which, &mut kind.as_mut_ptr().cast(), memory));
        assert_eq!(kind, [0, 9]);
        assert_eq!(allocate(100), memory);
        assert_ne!(of(CU_POINTER_ATTRIBUTE_BUFFER_ID).unwrap(), id);
    });
}

#[test]
fn a_created_pool_serves_its_device_until_it_is_destroyed() {
    on_gpu(|_| {
        // SAFETY: zero is valid for each field.
        let mut kind: CUmemPoolProps = unsafe { std::mem::zeroed() };
        kind.allocType = CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED;
        kind.location.type_ = CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE;
        let (pool, default) = (get!(cuMemPoolCreate(&kind)), get!(cuDeviceGetDefaultMemPool(0)));
        ok!(cuDeviceSetMemPool(0, pool));
        let address = get!(cuMemAllocAsync(4, LEGACY));
        ok!(cuMemPoolDestroy(pool));
        let which = CUpointer_attribute::CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE;
        assert_eq!(attribute(which, address), Ok(pool as u64));
        assert_eq!(get!(cuDeviceGetMemPool(0)), default);
        fails!(CUDA_ERROR_INVALID_VALUE, cuMemAllocFromPoolAsync(&mut 0, 4, pool, LEGACY));
        fails!(CUDA_ERROR_INVALID_VALUE, cuMemPoolDestroy(default));
    });
}

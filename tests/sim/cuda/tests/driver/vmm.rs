//! Virtual memory management.

use CUmemAccess_flags::*;
use CUpointer_attribute::*;

use crate::support::*;

const HINT: u64 = 0x5000_0000_0000;
const STEP: u64 = GRANULE as u64;

fn device(id: i32) -> CUmemLocation {
    CUmemLocation { type_: CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE, id }
}

fn properties() -> CUmemAllocationProp {
    // SAFETY: zero is valid for each field.
    let zeroed = unsafe { std::mem::zeroed() };
    let type_ = CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED;
    CUmemAllocationProp { type_, location: device(0), ..zeroed }
}

pub fn reserve(size: usize, hint: u64) -> u64 {
    get!(cuMemAddressReserve(size, 0, hint, 0))
}

pub fn map_new(address: u64, size: usize) -> u64 {
    let handle = get!(cuMemCreate(size, &properties(), 0));
    ok!(cuMemMap(address, size, 0, handle, 0));
    handle
}

fn grant(address: u64, size: usize, id: i32, flags: CUmemAccess_flags) -> CUresult {
    status!(cuMemSetAccess(address, size, &CUmemAccessDesc { location: device(id), flags }, 1))
}

/// A granule that device 0 can read and write.
fn usable() -> u64 {
    let address = reserve(GRANULE, 0);
    map_new(address, GRANULE);
    assert_eq!(grant(address, GRANULE, 0, CU_MEM_ACCESS_FLAGS_PROT_READWRITE), CUDA_SUCCESS);
    address
}

#[test]
fn a_free_hint_is_honoured_with_a_real_reservation() {
    on_gpu(|_| {
        let reserved = || std::fs::read_to_string("/proc/self/maps").unwrap();
        assert_eq!(reserve(1 << 40, HINT), HINT);
        assert!(reserved().contains("500000000000-510000000000 ---p"));
        assert_ne!(reserve(GRANULE, HINT), HINT);
        fails!(CUDA_ERROR_INVALID_VALUE, cuMemAddressFree(HINT, GRANULE));
        ok!(cuMemAddressFree(HINT, 1 << 40));
        assert!(!reserved().contains("500000000000-"));
    });
}

#[test]
fn hints_can_be_ignored() {
    with(&[("SIM_IGNORE_HINT", "1")], |_| assert_ne!(reserve(GRANULE, HINT), HINT));
}

#[test]
fn it_can_be_unsupported() {
    with(&[("SIM_VMM", "0")], |_| {
        let which = CUdevice_attribute::CU_DEVICE_ATTRIBUTE_VIRTUAL_ADDRESS_MANAGEMENT_SUPPORTED;
        assert_eq!(get!(cuDeviceGetAttribute(which, 0)), 0);
        fails!(CUDA_ERROR_NOT_SUPPORTED, cuMemAddressReserve(&mut 0, GRANULE, 0, 0, 0));
        fails!(CUDA_ERROR_NOT_SUPPORTED, cuMemCreate(&mut 0, GRANULE, &properties(), 0));
    });
}

#[test]
fn mappings_are_whole_granules_at_offset_zero_in_a_reservation() {
    on_gpu(|_| {
        let invalid = CUDA_ERROR_INVALID_VALUE;
        fails!(invalid, cuMemAddressReserve(&mut 0, 4096, 0, 0, 0));
        fails!(invalid, cuMemAddressReserve(&mut 0, GRANULE, 3, 0, 0));
        fails!(invalid, cuMemCreate(&mut 0, 4096, &properties(), 0));
        let base = reserve(3 * GRANULE, 0);
        let handle = get!(cuMemCreate(2 * GRANULE, &properties(), 0));
        fails!(invalid, cuMemMap(base + 4096, GRANULE, 0, handle, 0));
        fails!(invalid, cuMemMap(base, GRANULE, GRANULE, handle, 0));
        fails!(invalid, cuMemMap(base, 3 * GRANULE, 0, handle, 0));
        fails!(invalid, cuMemMap(base + 2 * STEP, 2 * GRANULE, 0, handle, 0));
        ok!(cuMemMap(base, 2 * GRANULE, 0, handle, 0));
        fails!(invalid, cuMemMap(base + STEP, 2 * GRANULE, 0, handle, 0));
        assert_eq!(grant(base, 3 * GRANULE, 0, CU_MEM_ACCESS_FLAGS_PROT_READ), invalid);
        fails!(invalid, cuMemUnmap(base, GRANULE));
        fails!(invalid, cuMemUnmap(base + STEP, GRANULE));
        fails!(invalid, cuMemAddressFree(base, 3 * GRANULE));
        map_new(base + 2 * STEP, GRANULE);
        ok!(cuMemUnmap(base, 3 * GRANULE));
        ok!(cuMemAddressFree(base, 3 * GRANULE));
    });
}

#[test]
fn access_must_be_granted() {
    on_gpu(|gpu| {
        let (base, result) = (reserve(2 * GRANULE, 0), word(0));
        map_new(base, GRANULE);
        map_new(base + STEP, GRANULE);
        fails!(CUDA_ERROR_INVALID_VALUE, cuMemcpyDtoD_v2(result, base, 4));
        assert_eq!(grant(base, 2 * GRANULE, 0, CU_MEM_ACCESS_FLAGS_PROT_READ), CUDA_SUCCESS);
        assert!(!download(base + STEP - 8, 16).contains(&0));
        fails!(CUDA_ERROR_INVALID_VALUE, cuMemsetD8_v2(base, 0, 1));
        gpu.add(LEGACY, result, base, 0);
        assert_eq!(read(result), read(base));
        gpu.add(LEGACY, base, result, 0);
        fails!(CUDA_ERROR_ILLEGAL_ADDRESS, cuCtxSynchronize());
    });
}

#[test]
fn a_peer_needs_its_own_grant() {
    with(&[("SIM_DEVICES", "2")], |owner| {
        let (granted, private) = (usable(), usable());
        let gpu = Gpu::new(1);
        ok!(cuCtxEnablePeerAccess(owner.context, 0));
        assert_eq!(grant(granted, GRANULE, 1, CU_MEM_ACCESS_FLAGS_PROT_READWRITE), CUDA_SUCCESS);
        gpu.add(LEGACY, granted, word(1), 1);
        assert_eq!(read(granted), 2);
        gpu.add(LEGACY, granted, private, 1);
        fails!(CUDA_ERROR_ILLEGAL_ADDRESS, cuCtxSynchronize());
    });
}

#[test]
fn memory_lives_until_it_is_unmapped_and_released() {
    on_gpu(|_| {
        let free = || get!(cuMemGetInfo_v2(&mut 0));
        let (before, base) = (free(), reserve(GRANULE, 0));
        let handle = map_new(base, GRANULE);
        ok!(cuMemRelease(handle));
        fails!(CUDA_ERROR_INVALID_VALUE, cuMemRelease(handle));
        assert_eq!(grant(base, GRANULE, 0, CU_MEM_ACCESS_FLAGS_PROT_READWRITE), CUDA_SUCCESS);
        ok!(cuMemsetD32_v2(base, 5, 1));
        assert_eq!(read(base), 5);
        assert_eq!(get!(cuMemRetainAllocationHandle((base + 9) as _)), handle);
        ok!(cuMemUnmap(base, GRANULE));
        assert_eq!(free(), before - GRANULE);

        ok!(cuMemMap(base, GRANULE, 0, handle, 0));
        assert_eq!(get!(cuMemGetAccess(&device(0), base)), 0);
        assert_eq!(grant(base, GRANULE, 0, CU_MEM_ACCESS_FLAGS_PROT_READ), CUDA_SUCCESS);
        assert_eq!(read(base), 5);
        ok!(cuMemUnmap(base, GRANULE));
        ok!(cuMemRelease(handle));
        assert_eq!(free(), before);
    });
}

#[test]
fn an_unmap_does_not_wait_for_queued_work() {
    on_gpu(|_| {
        let base = usable();
        ok!(cuMemsetD8Async(base, 0, 1, LEGACY));
        ok!(cuMemUnmap(base, GRANULE));
        fails!(CUDA_ERROR_ILLEGAL_ADDRESS, cuCtxSynchronize());
    });
}

#[test]
fn pointer_queries_tell_it_from_plain_memory() {
    on_gpu(|_| {
        let base = reserve(4 * GRANULE, 0);
        let mapped = base + STEP;
        map_new(mapped, GRANULE);
        let expected = [
            (CU_POINTER_ATTRIBUTE_CONTEXT, 0),
            (CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, base),
            (CU_POINTER_ATTRIBUTE_RANGE_SIZE, 4 * STEP),
            (CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR, mapped),
            (CU_POINTER_ATTRIBUTE_MAPPING_SIZE, STEP),
            (CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE, 0),
            (CU_POINTER_ATTRIBUTE_MAPPED, 1),
        ];
        for (which, value) in expected {
            assert_eq!(attribute(which, mapped + 5), Ok(value), "{which:?}");
        }
        assert_eq!(attribute(CU_POINTER_ATTRIBUTE_MAPPED, base), Ok(0));
        assert_eq!(get!(cuMemGetAddressRange_v2(null_mut(), mapped + 5)), mapped);
        let sync = CU_POINTER_ATTRIBUTE_SYNC_MEMOPS;
        fails!(CUDA_ERROR_NOT_SUPPORTED, cuPointerSetAttribute(void(&1_u32), sync, mapped));
        fails!(CUDA_ERROR_INVALID_VALUE, cuMemFree_v2(mapped));
    });
}

#[test]
fn only_memory_that_was_created_for_it_has_a_descriptor_and_both_mappings_see_one_memory() {
    on_gpu(|_| {
        let kind = CUmemAllocationHandleType::CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
        let (range, mut fd) = (reserve(3 * GRANULE, 0), -1);
        let out = (&raw mut fd).cast();
        let private = map_new(range + 2 * STEP, GRANULE);
        fails!(CUDA_ERROR_INVALID_VALUE, cuMemExportToShareableHandle(out, private, kind, 0));

        let shareable = CUmemAllocationProp { requestedHandleTypes: kind, ..properties() };
        let original = get!(cuMemCreate(GRANULE, &shareable, 0));
        ok!(cuMemExportToShareableHandle(out, original, kind, 0));
        let imported = get!(cuMemImportFromShareableHandle(fd as usize as *mut _, kind));
        ok!(cuMemMap(range, GRANULE, 0, original, 0));
        ok!(cuMemMap(range + STEP, GRANULE, 0, imported, 0));
        assert_eq!(grant(range, 2 * GRANULE, 0, CU_MEM_ACCESS_FLAGS_PROT_READWRITE), CUDA_SUCCESS);
        ok!(cuMemsetD32_v2(range + 8, 77, 1));
        assert_eq!(read(range + STEP + 8), 77);
    });
}

#[test]
fn mapped_memory_has_no_ipc_handle_and_no_process_opens_its_own() {
    on_gpu(|_| {
        let (plain, mut handle) = (word(5), CUipcMemHandle { reserved: [0; 64] });
        fails!(CUDA_ERROR_INVALID_VALUE, cuIpcGetMemHandle(&mut handle, usable()));
        fails!(CUDA_ERROR_INVALID_VALUE, cuIpcOpenMemHandle_v2(&mut 0, handle, 1));
        ok!(cuIpcGetMemHandle(&mut handle, plain));
        fails!(CUDA_ERROR_INVALID_CONTEXT, cuIpcOpenMemHandle_v2(&mut 0, handle, 1));
        assert_eq!(read(plain), 5);
    });
}

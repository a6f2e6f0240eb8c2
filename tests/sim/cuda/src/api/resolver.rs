//! Start-up, and the look-up of entry points.

use super::prelude::*;
use crate::entry::{ENTRIES, Entry};
use crate::process;

constants!(CUdriverProcAddress_flags:
    CU_GET_PROC_ADDRESS_LEGACY_STREAM, CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
constants!(CUdriverProcAddressQueryResult:
    CU_GET_PROC_ADDRESS_SUCCESS, CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND,
    CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT);

type Export = Option<extern "C" fn()>;

pub extern "C" fn cuInit(flags: u32) -> Status {
    guarded(|| check_flags(flags, 0).and_then(|()| process::start()))
}

pub extern "C" fn cuDriverGetVersion(out: Out<u32>) -> Status {
    guarded(|| out.set(CONFIG.api_version))
}

/// The export for a name, with a `CUdriverProcAddressQueryResult`. Each rule is what NVIDIA's
/// driver 595 does, and a test compares the two.
fn resolve(name: Text, version: i32, flags: u64) -> Result<(Export, u32)> {
    let per_thread = CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
    check_flags(flags, CU_GET_PROC_ADDRESS_LEGACY_STREAM | per_thread)?;
    let known = version <= CONFIG.api_version as i32;
    require!(known, CUDA_ERROR_INVALID_VALUE, "version {version} is newer than the driver");

    let name = name.bytes()?;
    let family = &ENTRIES[ENTRIES.partition_point(|entry| entry.base.as_bytes() < name)..];
    let family = family.iter().take_while(|entry| entry.base.as_bytes() == name);
    let family: Vec<&Entry> = family.filter(|it| it.since.is_some() && it.exists()).collect();
    let twin = flags & u64::from(per_thread) != 0 && family.iter().any(|entry| entry.per_thread);
    let usable =
        family.iter().filter(|it| it.per_thread == twin && it.since <= Some(version as u32));
    Ok(match usable.max_by_key(|entry| entry.since) {
        Some(entry) => (Some(entry.export), CU_GET_PROC_ADDRESS_SUCCESS),
        None if family.is_empty() => (None, CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND),
        None => (None, CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT),
    })
}

pub extern "C" fn cuGetProcAddress(
    name: Text,
    out: Out<Export>,
    version: i32,
    flags: u64,
) -> Status {
    guarded(|| {
        let (export, _) = resolve(name, version, flags)?;
        require!(export.is_some(), CUDA_ERROR_NOT_FOUND, "no {} at {version}", name.string()?);
        out.set(export)
    })
}

pub extern "C" fn cuGetProcAddress_v2(
    name: Text,
    out: Out<Export>,
    version: i32,
    flags: u64,
    outcome: Out<u32>,
) -> Status {
    guarded(|| {
        let (export, found) = resolve(name, version, flags)?;
        outcome.set_optional(found);
        out.set(export)
    })
}

/// There is no profiler to start or stop.
pub extern "C" fn cuProfilerStart() -> Status {
    call(|driver| driver.current().map(drop))
}
pub use cuProfilerStart as cuProfilerStop;

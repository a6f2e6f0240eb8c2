//! Where the calls that krec makes or hooks lie in a driver's dispatch tables (`ze_ddi.h`).
//!
//! A table only ever grows at its end, so a slot is the same in every version that has it.

/// One dispatch table.
pub struct Table {
    /// The export by which a driver fills it in.
    pub getter: &'static str,
    /// Its place among those that a handle points to.
    pub place: usize,
    /// The calls that krec knows, each with its slot.
    pub slots: &'static [(&'static str, usize)],
}

/// A call's name is the table's prefix and the slot's name.
macro_rules! tables {
    ($($place:literal $table:ident $prefix:literal { $($slot:literal $name:ident),* $(,)? })*) => {
        &[$(Table {
            getter: concat!("zeGet", stringify!($table), "ProcAddrTable"),
            place: $place,
            slots: &[$((concat!($prefix, stringify!($name)), $slot)),*],
        }),*]
    };
}

/// The tables.
pub const TABLES: &[Table] = tables! {
    4 Global "ze" { 0 Init, 1 InitDrivers }
    5 Driver "zeDriver" { 0 Get, 2 GetProperties, 5 GetExtensionFunctionAddress }
    7 Device "zeDevice" {
        0 Get, 1 GetSubDevices, 2 GetProperties, 3 GetComputeProperties,
        5 GetCommandQueueGroupProperties, 6 GetMemoryProperties, 13 GetStatus,
    }
    9 Context "zeContext" { 0 Create, 1 Destroy, 4 MakeMemoryResident, 5 EvictMemory, 8 CreateEx }
    10 CommandQueue "zeCommandQueue" { 0 Create, 1 Destroy, 2 ExecuteCommandLists, 3 Synchronize }
    11 CommandList "zeCommandList" {
        0 Create, 1 CreateImmediate, 2 Destroy, 4 Reset, 5 AppendWriteGlobalTimestamp,
        6 AppendBarrier, 7 AppendMemoryRangesBarrier, 8 AppendMemoryCopy, 9 AppendMemoryFill,
        10 AppendMemoryCopyRegion, 11 AppendMemoryCopyFromContext, 12 AppendImageCopy,
        13 AppendImageCopyRegion, 14 AppendImageCopyToMemory, 15 AppendImageCopyFromMemory,
        16 AppendMemoryPrefetch, 17 AppendMemAdvise, 18 AppendSignalEvent, 19 AppendWaitOnEvents,
        20 AppendEventReset, 21 AppendQueryKernelTimestamps, 22 AppendLaunchKernel,
        23 AppendLaunchCooperativeKernel, 24 AppendLaunchKernelIndirect,
        25 AppendLaunchMultipleKernelsIndirect, 26 AppendImageCopyToMemoryExt,
        27 AppendImageCopyFromMemoryExt, 28 HostSynchronize, 35 AppendWaitExternalSemaphoreExt,
        36 AppendLaunchKernelWithParameters, 37 AppendLaunchKernelWithArguments,
        38 AppendMemoryCopyWithParameters, 39 AppendMemoryFillWithParameters,
        40 ImmediateAppendCommandListsWithParameters, 45 BeginGraphCaptureExt,
        46 BeginCaptureIntoGraphExt, 48 EndGraphCaptureExt, 49 GetGraphExt, 50 AppendGraphExt,
        51 AppendHostFunction,
    }
    12 CommandListExp "zeCommandList" { 0 CreateCloneExp, 1 ImmediateAppendCommandListsExp }
    18 EventPool "zeEventPool" { 0 Create, 1 Destroy }
    19 Event "zeEvent" {
        0 Create, 1 Destroy, 2 HostSignal, 3 HostSynchronize, 4 QueryStatus, 5 HostReset, 6 QueryKernelTimestamp,
    }
    13 Image "zeImage" { 1 Create }
    25 Sampler "zeSampler" { 0 Create }
    15 Mem "zeMem" {
        0 AllocShared, 1 AllocDevice, 2 AllocHost, 3 Free, 4 GetAllocProperties, 5 GetAddressRange,
        6 GetIpcHandle, 7 OpenIpcHandle, 8 CloseIpcHandle, 9 FreeExt, 10 PutIpcHandle,
        12 GetIpcHandleWithProperties,
    }
    27 VirtualMem "zeVirtualMem" {
        0 Reserve, 1 Free, 2 QueryPageSize, 3 Map, 4 Unmap, 5 SetAccessAttribute,
    }
    26 PhysicalMem "zePhysicalMem" { 0 Create, 1 Destroy }
    21 Module "zeModule" { 0 Create, 1 Destroy, 2 DynamicLink, 4 GetGlobalPointer }
    22 ModuleBuildLog "zeModuleBuildLog" { 0 Destroy, 1 GetString }
    23 Kernel "zeKernel" {
        0 Create, 1 Destroy, 2 SetCacheConfig, 3 SetGroupSize, 5 SuggestMaxCooperativeGroupCount,
        6 SetArgumentValue, 7 SetIndirectAccess, 10 GetProperties,
    }
    24 KernelExp "zeKernel" { 0 SetGlobalOffsetExp }
    30 Graph "zeGraph" { 3 InstantiateExt, 6 DestroyExt }
    31 ExecutableGraph "zeExecutableGraph" { 1 DestroyExt }
};

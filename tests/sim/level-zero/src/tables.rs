//! The dispatch tables: those that the loader asks for, and those that every handle points to.

use std::sync::LazyLock;

use crate::abi::{Out, version};
use crate::config::CONFIG;
use crate::entry::{self, CURRENT, ENTRIES, TABLES};
use crate::error::{Status, accept};
use crate::limits::FUTURE_MINOR;
use crate::process::guarded;

const FUTURE_SLOTS: usize = 3;
/// The length of the driver's own tables, which a newer loader may read beyond today's end.
const ROOM: usize = 128;

/// The place and the function of each slot that both this driver and a caller of `minor` know.
fn slots(table: &str, minor: u32) -> Vec<(usize, usize)> {
    let entries: Vec<_> = ENTRIES.iter().filter(|entry| entry.table == table).collect();
    let known = entries.iter().enumerate().filter(|(_, slot)| slot.since <= minor && slot.exists());
    let mut slots: Vec<_> = known.map(|(place, slot)| (place, slot.export as usize)).collect();
    if minor.min(CONFIG.api_minor) >= FUTURE_MINOR && !slots.is_empty() {
        let future = entry::future as *const () as usize;
        slots.extend((0..FUTURE_SLOTS).map(|extra| (entries.len() + extra, future)));
    }
    slots
}

/// Serves `zeGet<table>ProcAddrTable`.
pub fn get(table: &'static str, wanted: u32, out: Out<usize>) -> Status {
    CURRENT.set(table);
    guarded(|| {
        accept!(wanted >> 16 == 1, UnsupportedVersion, "version {wanted:#x} is not 1.x");
        let mut slots = slots(table, wanted & 0xffff).into_iter();
        slots.try_for_each(|(place, function)| out.at(place).set(function))
    })
}

/// `ze_dditable_driver_t`, and its like for the other three APIs.
#[repr(C)]
struct Dispatch {
    version: u32,
    is_valid: bool,
    tables: [usize; ROOM],
}

/// `ze_handle_t`, with which every object begins.
pub fn handle_header() -> [usize; 4] {
    static INVALID: Dispatch = Dispatch { version: 0, is_valid: false, tables: [0; ROOM] };
    static CORE: LazyLock<Dispatch> = LazyLock::new(|| {
        let mut tables = [0; ROOM];
        for (table, name) in tables.iter_mut().zip(TABLES) {
            let own = Box::leak(Box::new([0; ROOM]));
            for (place, function) in slots(name, CONFIG.api_minor) {
                own[place] = function;
            }
            *table = own.as_ptr() as usize;
        }
        Dispatch { version: version(1, CONFIG.api_minor), is_valid: true, tables }
    });
    [&*CORE, &INVALID, &INVALID, &INVALID].map(|dispatch| &raw const *dispatch as usize)
}

/// Getters that fill nothing. Loader 1.9.9 drops a driver that lacks Sysman and the tools.
macro_rules! empty_tables {
    ($($getter:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $getter(_version: u32, _slots: Out<usize>) -> Status {
            Status::Success
        }
    )*};
}

empty_tables! {
    zesGetDeviceProcAddrTable zesGetDiagnosticsProcAddrTable zesGetDriverProcAddrTable
    zesGetEngineProcAddrTable zesGetFabricPortProcAddrTable zesGetFanProcAddrTable
    zesGetFirmwareProcAddrTable zesGetFrequencyProcAddrTable zesGetGlobalProcAddrTable
    zesGetLedProcAddrTable zesGetMemoryProcAddrTable zesGetOverclockProcAddrTable
    zesGetPerformanceFactorProcAddrTable zesGetPowerProcAddrTable zesGetPsuProcAddrTable
    zesGetRasProcAddrTable zesGetSchedulerProcAddrTable zesGetStandbyProcAddrTable
    zesGetTemperatureProcAddrTable zetGetCommandListProcAddrTable zetGetContextProcAddrTable
    zetGetDebugProcAddrTable zetGetDeviceProcAddrTable zetGetKernelProcAddrTable
    zetGetMetricGroupExpProcAddrTable zetGetMetricGroupProcAddrTable zetGetMetricProcAddrTable
    zetGetMetricQueryPoolProcAddrTable zetGetMetricQueryProcAddrTable
    zetGetMetricStreamerProcAddrTable zetGetModuleProcAddrTable zetGetTracerExpProcAddrTable
}

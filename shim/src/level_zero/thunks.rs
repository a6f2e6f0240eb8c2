//! The macro that turns a list of calls into hooks for each driver, and into exports.

use krec_device::level_zero::abi::Handle;

use crate::hook::Status;

/// A table's entry is given nothing that says whose it is, so each driver has hooks of its own.
pub const MOST_DRIVERS: usize = 8;

/// What every command that is appended to a list ends with.
pub struct Events<'a> {
    pub signal: Handle,
    pub waits: &'a [Handle],
    /// Appends the same command without its waits, and with another event to signal.
    pub append_with: &'a dyn Fn(Handle) -> Status,
}

/// One function for each driver.
macro_rules! for_each_driver {
    ($name:ident) => {
        $crate::level_zero::thunks::for_each_driver!($name: 0 1 2 3 4 5 6 7)
    };
    ($name:ident: $($driver:literal)*) => {
        $crate::level_zero::thunks::Thunks([$($name::<$driver> as *const ()),*])
    };
}

pub struct Thunks(pub [*const (); MOST_DRIVERS]);

// SAFETY: the pointers are to code.
unsafe impl Sync for Thunks {}

/// From one list, makes `HOOKS`, and `THUNKS`, which has the same rows. A handler is called only
/// while the process is being recorded, as `handler(state, &call, values)`.
///
/// - `getters`: the exports by which drivers fill in their tables.
/// - `tables`: `[names](arguments) => handler{values};` is a call that has a slot. The shim exports
///   it too, for a program that is linked to a driver itself.
/// - `commands`: the same, for one that ends with its events. They are left out of `arguments`, and
///   the handler gets them as `Events` after `&call`.
/// - `extensions`: as `tables`, for one that is only found by its name.
macro_rules! table_hooks {
    (
        getters [$($getter:ident),+];
        tables { $([$($slotted:ident),+] $arguments:tt => $handler:path {$($values:tt)*};)* }
        commands { $([$($command:ident),+] $head:tt => $appender:path {$($given:tt)*};)* }
        extensions { $([$($named:ident),+] $own:tt => $extender:path {$($passed:tt)*};)* }
    ) => {
        #[expect(non_camel_case_types, reason = "these are the driver's names")]
        enum Index { $($getter,)+ $($($slotted,)+)* $($($command,)+)* $($($named,)+)* Count }

        pub const COUNT: usize = Index::Count as usize;

        pub static HOOKS: &[$crate::interpose::Hook] = &[
            $(table_hooks!(@row $getter std::ptr::null()),)+
            $($(table_hooks!(@row $slotted exports::$slotted as *const ()),)+)*
            $($(table_hooks!(@row $command exports::$command as *const ()),)+)*
            $($(table_hooks!(@row $named std::ptr::null()),)+)*
        ];

        pub static THUNKS: [$crate::level_zero::thunks::Thunks; COUNT] = [
            $(for_each_driver!($getter),)+
            $($(for_each_driver!($slotted),)+)*
            $($(for_each_driver!($command),)+)*
            $($(for_each_driver!($named),)+)*
        ];

        $(
            unsafe extern "C" fn $getter<const DRIVER: usize>(
                version: u32,
                table: *mut *mut std::ffi::c_void,
            ) -> $crate::hook::Status {
                // SAFETY: these are the loader's arguments to this getter.
                unsafe { Driver::numbered(DRIVER).fill(Index::$getter as usize, version, table) }
            }
        )+
        $(table_hooks!(@each @plain [$($slotted)+] $arguments ($handler) {$($values)*});)*
        $(table_hooks!(@each @command [$($command)+] $head ($appender) {$($given)*});)*
        $(table_hooks!(@each @plain [$($named)+] $own ($extender) {$($passed)*});)*

        mod exports {
            use super::table_hooks;

            $($(table_hooks!(@export $slotted);)+)*
            $($(table_hooks!(@export $command);)+)*
        }
    };
    (@row $name:ident $ours:expr) => {
        $crate::interpose::Hook { name: stringify!($name), ours: $ours }
    };
    (@each @$kind:ident [$($name:ident)+] $arguments:tt $handler:tt $values:tt) => {
        $(table_hooks!(@$kind $name $arguments $handler $values);)+
    };
    (@plain $name:ident ($($argument:ident: $type:ty),*) ($handler:path) {$($value:expr),*}) => {
        table_hooks!(@thunk $name ($($argument: $type),*)
            |state, call, _real| $handler(state, call, $($value),*));
    };
    (@command $name:ident ($($argument:ident: $type:ty),*) ($handler:path) {$($value:expr),*}) => {
        table_hooks!(
            @thunk $name ($($argument: $type,)* signal: Handle, count: u32, waits: *const Handle)
            |state, call, real| {
                let append_with = &|other| real($($argument,)* other, 0, std::ptr::null());
                let waits = $crate::hook::array(waits, count);
                $handler(state, call, &Events { signal, waits, append_with }, $($value),*)
            }
        );
    };
    (
        @thunk $name:ident ($($argument:ident: $type:ty),*)
        |$state:ident, $call:ident, $real:ident| $handle:expr
    ) => {
        unsafe extern "C" fn $name<const DRIVER: usize>(
            $($argument: $type),*
        ) -> $crate::hook::Status {
            #[allow(clippy::too_many_arguments, reason = "these are the driver's")]
            #[inline(never)]
            unsafe fn hook(driver: &'static Driver, $($argument: $type),*) -> $crate::hook::Status {
                type Real = unsafe extern "C" fn($($type),*) -> $crate::hook::Status;
                // SAFETY: this is the driver's function of the same name, and both it and the
                // handler get the application's own arguments.
                unsafe {
                    let $real = driver.real(Index::$name as usize);
                    let $real = std::mem::transmute::<*mut std::ffi::c_void, Real>($real);
                    Call::handle(stringify!($name), &|| $real($($argument),*), |$call| {
                        driver.state().map_or_else(|| $call.forward(), |$state| $handle)
                    })
                }
            }
            // SAFETY: as above.
            unsafe { hook(Driver::numbered(DRIVER), $($argument),*) }
        }
    };
    (@export $name:ident) => {
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name(
            a: $crate::hook::Register, b: $crate::hook::Register, c: $crate::hook::Register,
            d: $crate::hook::Register, e: $crate::hook::Register, f: $crate::hook::Register,
            stack: $crate::hook::StackWords,
        ) -> $crate::hook::Status {
            let Some(next) = $crate::level_zero::drivers::linked(super::Index::$name as usize) else {
                return krec_device::level_zero::abi::ZE_RESULT_ERROR_UNINITIALIZED;
            };
            // SAFETY: this is the function that the application was linked to, or its hook.
            unsafe { next(a, b, c, d, e, f, stack) }
        }
    };
}

pub(super) use {for_each_driver, table_hooks};

//! What the hooks of every vendor share: the call in progress, and the macro that makes exports.

use std::cell::Cell;
use std::ffi::c_int;
use std::panic::{self, AssertUnwindSafe};

/// A driver's return code. 0 is success for every vendor.
pub type Status = c_int;

/// The application's call to the driver, with its own arguments.
pub struct Call<'a> {
    /// The name of the export.
    pub name: &'static str,
    real: &'a dyn Fn() -> Status,
    status: Cell<Option<Status>>,
}

impl<'a> Call<'a> {
    /// Runs `handler`. Should it panic, the application still gets the driver's answer to its call.
    pub fn handle(
        name: &'static str,
        real: &'a dyn Fn() -> Status,
        handler: impl FnOnce(&Self) -> Status,
    ) -> Status {
        let call = Self { name, real, status: Cell::new(None) };
        panic::catch_unwind(AssertUnwindSafe(|| handler(&call))).unwrap_or_else(|_| call.forward())
    }

    /// Makes the call, unless it has been made, and returns the driver's answer.
    pub fn forward(&self) -> Status {
        let status = self.status.get().unwrap_or_else(self.real);
        self.status.set(Some(status));
        status
    }

    /// Makes the call, then runs `after` if it succeeded.
    pub fn then(&self, after: impl FnOnce()) -> Status {
        if self.forward() == 0 {
            after();
        }
        self.forward()
    }
}

/// The stack arguments of a call whose signature a hook does not spell out.
///
/// On x86-64 the first six integers or pointers go in registers, and later ones and large structs on
/// the stack. Passing on those registers and these words thus forwards any function that takes no
/// floating-point value and no more than this. Words that were never arguments are copied unread.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct StackWords([std::mem::MaybeUninit<usize>; 10]);

/// An argument register, which may hold nothing.
pub type Register = std::mem::MaybeUninit<usize>;

/// From one list, makes a vendor's exports and the `HOOKS` table that look-ups are swapped by.
///
/// `typed` entries are `[names](arguments) => handler;`, and call `handler(&call, arguments)`. `opaque`
/// entries are `[names] => handler;`, and call `handler(&call)`. `$missing` is the status of a call
/// that the driver lacks.
macro_rules! hooks {
    (
        library $library:path, missing $missing:expr;
        typed { $([$($typed:ident),+] $arguments:tt => $typed_handler:path;)* }
        opaque { $([$($opaque:ident),+] => $opaque_handler:expr;)* }
    ) => {
        #[expect(non_camel_case_types, reason = "these are the driver's names")]
        enum Index { $($($typed,)+)* $($($opaque,)+)* }

        pub static HOOKS: &[$crate::interpose::Hook] = &[
            $($($crate::interpose::Hook { name: stringify!($typed), ours: $typed as *const () },)+)*
            $($($crate::interpose::Hook { name: stringify!($opaque), ours: $opaque as *const () },)+)*
        ];

        $($($crate::hook::hooks!(@typed $library, $missing, $typed $arguments, $typed_handler);)+)*
        $($($crate::hook::hooks!(@export $library, $missing, $opaque(
            a: $crate::hook::Register, b: $crate::hook::Register, c: $crate::hook::Register,
            d: $crate::hook::Register, e: $crate::hook::Register, f: $crate::hook::Register,
            stack: $crate::hook::StackWords
        ), $opaque_handler);)+)*
    };
    (@typed $library:path, $missing:expr, $name:ident($($argument:ident: $type:ty),*), $handler:path) => {
        $crate::hook::hooks!(@export $library, $missing, $name($($argument: $type),*),
            // SAFETY: the handler gets the application's own arguments to this call.
            |call| unsafe { $handler(call, $($argument),*) });
    };
    (@export $library:path, $missing:expr, $name:ident($($argument:ident: $type:ty),*), $handler:expr) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),*) -> $crate::hook::Status {
            type Real = unsafe extern "C" fn($($type),*) -> $crate::hook::Status;
            let Some(real) = $library.real(Index::$name as usize) else { return $missing };
            // SAFETY: this is the driver's export of the same name, given the same arguments.
            let real = || unsafe { std::mem::transmute::<*const (), Real>(real)($($argument),*) };
            $crate::hook::Call::handle(stringify!($name), &real, $handler)
        }
    };
}

pub(crate) use hooks;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn after_a_panic_the_driver_has_been_called_exactly_once() {
        for forward_first in [false, true] {
            let calls = Cell::new(0);
            let real = || {
                calls.set(calls.get() + 1);
                700
            };
            let status = Call::handle("cuAnything", &real, |call| {
                if forward_first {
                    call.forward();
                }
                panic!("a bug in the recorder");
            });
            assert_eq!((status, calls.get()), (700, 1));
        }
    }
}

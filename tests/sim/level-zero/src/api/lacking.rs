//! Calls that a correct program may try, and that this device lacks. They are logged, but unlike
//! other unimplemented calls they are no complaint.

use crate::entry::CURRENT;
use crate::error::{Status, log};

fn lacks(what: &str) -> Status {
    log(format_args!("{}: the device has no {what}", CURRENT.get()));
    Status::UnsupportedFeature
}

pub extern "C" fn zeImageCreate() -> Status {
    lacks("images")
}

pub extern "C" fn zeModuleGetNativeBinary() -> Status {
    lacks("machine code to give out")
}

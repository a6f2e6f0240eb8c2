//! What a back end supplies so that replay can make a launch's handles again.

use krec_capture::{Address, Attribute, Size};

use crate::Result;

/// One of the arrays that a [`HandleMaker`] has created.
#[derive(Clone, Copy, Debug)]
pub struct ArrayId(pub(crate) usize);

/// Makes handles and arrays from their recipes. Dropping it destroys them, so no kernel may then be
/// running.
pub trait HandleMaker {
    /// Creates an array, which must come to `size` bytes.
    fn create_array(&mut self, recipe: &Attribute, size: Size) -> Result<ArrayId>;

    /// Fills an array from device memory that holds its rows with no padding.
    fn fill_array(&self, array: ArrayId, from: Address) -> Result<()>;

    /// Copies an array's rows to device memory, with no padding.
    fn copy_array(&self, array: ArrayId, to: Address) -> Result<()>;

    /// Makes a handle, over `array` or the recipe's address, and returns its value.
    fn create(&mut self, recipe: &Attribute, array: Option<ArrayId>) -> Result<Vec<u8>>;
}

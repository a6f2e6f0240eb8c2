//! Call stacks and versions.

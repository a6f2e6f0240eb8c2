//! `krec show`.

//! `krec extract`.

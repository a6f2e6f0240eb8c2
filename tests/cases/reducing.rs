//! `krec reduce`.

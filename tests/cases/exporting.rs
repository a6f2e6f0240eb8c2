//! `krec export`.

//! `krec diff`.

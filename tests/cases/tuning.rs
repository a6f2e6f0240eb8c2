//! `krec tune`.

//! `krec pack` and `krec check`.

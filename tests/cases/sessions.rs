//! The library's sessions.

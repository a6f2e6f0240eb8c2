//! `krec doctor`.

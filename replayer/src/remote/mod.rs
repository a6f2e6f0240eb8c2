//! Replay on another machine.

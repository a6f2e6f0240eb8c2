//! Replay with other code or arguments.

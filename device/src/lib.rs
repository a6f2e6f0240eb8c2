//! One interface to every vendor's GPU, and the arena.

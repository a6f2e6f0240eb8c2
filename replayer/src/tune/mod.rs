//! The search for a faster launch shape.

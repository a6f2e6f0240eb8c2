//! `KREC_ON`: keeping only the launch that misbehaves.

//! Writes a reproducer in C that needs no krec.

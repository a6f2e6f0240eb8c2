//! A test program that reaches the driver through cudarc.

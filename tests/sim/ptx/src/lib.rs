//! A PTX interpreter for the simulated CUDA device.

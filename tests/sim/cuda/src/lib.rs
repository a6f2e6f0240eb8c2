//! A strict simulated CUDA driver.

//! The recording settings, shared by the shim and the krec command.

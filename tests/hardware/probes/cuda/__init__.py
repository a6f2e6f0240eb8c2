"""The probes for NVIDIA's driver."""

"""The steps for an NVIDIA GPU."""

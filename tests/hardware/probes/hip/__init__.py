"""The probes for AMD's runtime."""

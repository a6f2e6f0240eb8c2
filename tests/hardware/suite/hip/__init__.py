"""The steps for an AMD GPU."""

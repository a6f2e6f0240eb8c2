"""The steps for an Intel GPU."""

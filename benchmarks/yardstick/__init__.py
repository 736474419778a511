"""Hand-written kernels that generated code is timed against."""

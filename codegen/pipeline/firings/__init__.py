"""Lowering the firings of stream kernels: in batches, one at a time, or on a GPU."""

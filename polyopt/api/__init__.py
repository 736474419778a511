"""Kernels: binding arguments, compiling on demand, and checking against plain Python."""

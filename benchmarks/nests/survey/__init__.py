"""Sets of thirty nests, each written as for Numba before any of it was timed."""

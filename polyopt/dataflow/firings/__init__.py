"""Kernels that pop, peek and push: their rates, the balance of a graph of them, and fusion."""

"""Kernels on parallel bit streams, and the pipelines that are made of them."""

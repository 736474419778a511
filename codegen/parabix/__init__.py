"""Lowering kernels on parallel bit streams: their blocks, carries and transposition."""

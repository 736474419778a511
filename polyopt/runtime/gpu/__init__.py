"""Running GPU kernels: through either of two drivers, or in simulation on the host."""

"""The compiler: one straight list of passes for nests, and then a file for each target."""

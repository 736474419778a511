"""What a nest does: its statements, dependences, bounds and reductions, and its verifier."""

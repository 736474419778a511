"""What a kernel offers beside calls: check, compare, tune, explain, emit and profile."""

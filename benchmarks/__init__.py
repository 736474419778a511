"""The figures of docs/performance.md. Run `python -m benchmarks` from the root of a checkout."""

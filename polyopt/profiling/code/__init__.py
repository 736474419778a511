"""The two instrumented builds of a nest: one traces it, and one runs it in other orders."""

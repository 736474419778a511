"""Lowering a nest to the low IR."""

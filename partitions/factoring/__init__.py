"""Factoring: a reduction of a product, taken a few loops at a time by distributivity."""

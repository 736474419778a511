"""Walks the syntax tree, from expressions up to statements."""

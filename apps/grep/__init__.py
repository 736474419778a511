"""Searching text for the lines that match regular expressions."""

"""Source text to the IRs: Python and C to nests, and regular expressions to bit programs."""

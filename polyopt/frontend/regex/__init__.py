"""Regular expressions: their syntax, and their translation to bit programs."""

"""Numbers as Python and NumPy type them, and their arithmetic."""

"""What one round of translation knows: its names, paths and variables."""

"""Edit distance between pairs of sequences."""

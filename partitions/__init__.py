"""The lattice of partitions, space-time hierarchies, channels, and the plans made of them."""

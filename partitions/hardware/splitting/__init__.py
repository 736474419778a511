"""Splitting a reduction where its operands' ready times cross, for a second parallel dimension.

This is section 6.2 of De Smet, "A Lattice Model for the Optimization of Communication in Parallel
Algorithms", done by analysis: `crossings` finds the split, `fusion` rewrites the nest, and
`architectures` searches for its schedules.
"""

from polyopt.partitions.hardware.splitting.architectures import (
    Link,
    SplitArchitecture,
    Traffic,
    split_architectures,
)
from polyopt.partitions.hardware.splitting.crossings import Crossing

__all__ = ["Crossing", "Link", "SplitArchitecture", "Traffic", "split_architectures"]

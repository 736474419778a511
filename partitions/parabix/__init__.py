"""Boolean nests as bit streams: one axis is the position, and the other loops unroll."""

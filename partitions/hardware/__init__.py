"""From a plan at given sizes to an array of processing elements, with their memories and links.

This is section 5 of De Smet, "A Lattice Model for the Optimization of Communication in Parallel
Algorithms". `schedules` says where and when each operation runs, `trace` which value each read
sees, `routing` how that value gets there, and `design` puts it together.
"""

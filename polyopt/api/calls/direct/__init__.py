"""A way into a kernel's CPU code that runs no Python.

Python serves the first call of each kind, and leaves a *route*: a few steps that test whether a
later call is of that kind, fill the frame, run the variant and box the results.
"""

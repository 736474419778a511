"""Reductions over a window of a table's neighbouring cells. Start at `search.py`."""

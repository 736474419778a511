"""Tests whether the calls that a plain Python function makes to itself commute."""

"""Calls and subscripts, on things that have been translated."""

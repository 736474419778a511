"""Reads a live function and a call's values. A cached call needs only this part."""

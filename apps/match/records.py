"""The records of int64 fields in which the listing and printing routines keep their places."""

from __future__ import annotations

import ctypes

ROW = 3  # a match is its start, its end and the number of its word


class Listing(ctypes.Structure):
    _fields_ = [
        ("task", ctypes.c_int64),  # the chunk and the hit to go on with
        ("hit", ctypes.c_int64),
        ("word", ctypes.c_int64),  # the next of that hit's words, if it was begun
        ("free", ctypes.c_int64),  # the offset in the input after the last longest match
        ("count", ctypes.c_int64),  # the rows that this call has listed
    ]


class Printing(ctypes.Structure):
    _fields_ = [("row", ctypes.c_int64), ("used", ctypes.c_int64)]

"""Arrays, lists, tuples and strings: their views, elements and memory."""

"""NumPy's functions, written in the kernel language and inlined where they are called.

A routine takes NumPy's parameters. Its array expressions stay lazy even when they are named, its
subscripts are trusted to lie on their views, and it may call itself on an array of fewer axes.
"""

"""C source to nests."""

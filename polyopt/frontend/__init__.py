"""Source text to nests."""

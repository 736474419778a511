"""Applications whose inner loops are nests compiled like any other."""

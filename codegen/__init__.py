"""The low IR, the lowerings into it and the emitters out of it."""

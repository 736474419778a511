"""One way of calling a compiled nest for each target."""

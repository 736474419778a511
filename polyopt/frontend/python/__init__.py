"""The Python front end: `source.capture` reads a function, and `translate` makes it a nest."""

"""One module per command: the public functions, each of which returns a Report."""

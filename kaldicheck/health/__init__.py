"""The rules of `tmp` and `health`."""

"""The readers of single objects."""

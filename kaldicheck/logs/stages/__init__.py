"""Rebuilds from a log who ran, who said what, and how each ended."""

"""Data directories, with their audio and features."""

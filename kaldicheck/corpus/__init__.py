"""Data directories, audio, token lists and CTC rules."""

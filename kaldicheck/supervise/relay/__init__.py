"""Passes on the command's output where that goes to a pipe or a terminal, and remembers it as a log file would."""

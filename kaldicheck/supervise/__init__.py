"""Runs a command and records what happened. Judges nothing."""

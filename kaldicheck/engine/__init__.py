"""Drives a diagnosis, of a running command or of finished jobs, and answers its questions from files."""

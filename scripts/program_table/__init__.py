"""The parts of derive_programs.py."""

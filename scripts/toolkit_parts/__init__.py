"""The parts of compare_toolkits.py."""

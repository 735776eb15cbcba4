"""The rules of `tmp` and `health`. `run` applies those on free space and stalls to its own command."""

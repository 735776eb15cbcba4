"""Supervision without ptrace: a wrapper in front of each Kaldi program reports to one server."""

"""Supervision through ptrace."""

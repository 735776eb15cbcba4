"""Reads files of any size in bounded time and memory."""

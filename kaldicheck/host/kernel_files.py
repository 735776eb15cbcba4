"""Reads the files of /proc and /sys that psutil does not."""

import os
import re


def kernel_text(path: str) -> str:
    """A file under /proc or /sys; empty if it is missing or closed to us."""
    try:
        with open(path, "rb", buffering=0) as file:
            return os.fsdecode(file.readall())
    except OSError:
        return ""


def kernel_number(path: str, name: str = "") -> int | None:
    """The number after `name` at the start of a line of such a file, or without a name its first number."""
    label = rf"{re.escape(name)}[:\s]+" if name else ""
    match = re.search(rf"^{label}(\d+)", kernel_text(path), re.MULTILINE)
    return int(match[1]) if match else None

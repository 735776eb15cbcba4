"""Replaces a file so that a reader sees either the old content or the new."""

import contextlib
import os
import stat


def replace_file(path: str, content: bytes) -> None:
    """A link is followed, and the old file's mode kept. A device or pipe is written to, never replaced."""
    try:
        mode = os.stat(path).st_mode
    except FileNotFoundError:
        mode = None
    if mode is not None and not stat.S_ISREG(mode):
        with open(path, "wb") as stream:
            stream.write(content)
        return
    target = os.path.realpath(path)
    draft = f"{target}.{os.urandom(4).hex()}.tmp"
    try:
        with open(draft, "xb") as file:
            if mode is not None:
                os.fchmod(file.fileno(), stat.S_IMODE(mode))
            file.write(content)
        os.replace(draft, target)
    except OSError:
        with contextlib.suppress(OSError):
            os.unlink(draft)
        raise

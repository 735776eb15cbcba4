"""Checks an archive while it passes from one file descriptor to another."""

from typing import IO

from kaldicheck.findings import Report
from kaldicheck.tables.passing import StreamCopier, check_copied


def tap(source: IO[bytes], sink: IO[bytes], *, dim: int | None = None, frames: int | None = None) -> Report:
    """Copy `source` to `sink` unchanged, and check it as an archive.

    Both are used through their descriptors, and stay open. If the reader of `sink` goes away, this returns at
    once: close `source` to pass that on.
    """
    sink.flush()
    copier = StreamCopier(source.fileno(), sink.fileno())
    copier.start()  # before numpy loads: the stream does not wait for that
    try:
        return check_copied(copier, dim, frames)
    except Exception:
        copier.finish()  # neither a refusal nor a bug in the check may cut the stream
        raise

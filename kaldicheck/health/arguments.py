"""Checks the paths and the timeout that `tmp` and `health` are given."""

import os
import time
from collections.abc import Iterable
from pathlib import Path

from kaldicheck.errors import CannotCheck

Paths = Iterable[str | os.PathLike[str]]
_MOST_PATHS = 200
_LONGEST_TIMEOUT = 86400


def deadline_after(timeout: float) -> float:
    """When to stop waiting, so that the report is out before a monitor with the same timeout gives up."""
    if not 0 < timeout <= _LONGEST_TIMEOUT:
        raise CannotCheck(f"the timeout must be above 0 and at most {_LONGEST_TIMEOUT} seconds, not {timeout:g}")
    return time.monotonic() + timeout - min(timeout / 5, 0.5)


def absolute_paths(paths: Paths) -> list[str]:
    """Without repeats, and without touching a file system."""
    names = [os.fspath(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    if "" in names:
        raise CannotCheck("one of the paths is empty; is a variable unset?")
    if len(names) > _MOST_PATHS:
        raise CannotCheck(f"{len(names):,} paths are more than the {_MOST_PATHS} that one check takes")
    try:
        # ".." stays: after a symbolic link, it does not undo the name before it.
        return list(dict.fromkeys(str(Path(name).absolute()) for name in names))
    except FileNotFoundError:
        raise CannotCheck("the working directory has been removed") from None

"""Keeps the job from removing a file while kaldicheck reads it.

An open file keeps its space, and on NFS its directory cannot be removed. So the tracer holds a program such as `rm`
at its start until the reader has let go. The two share one page of memory.
"""

import contextlib
import mmap
import os
import time
from collections.abc import Iterator, Sequence

_REMOVERS_RUN, _IS_WANTED, _PATH = 0, 1, 2  # offsets
_PATIENCE = 2.0


class HeldFile:
    """Make it before the tracer starts."""

    def __init__(self) -> None:
        self._shared = mmap.mmap(-1, _PATH + 4096 + 1)
        self._removers: set[int] = set()

    @contextlib.contextmanager
    def holding(self, path: str) -> Iterator[bool]:
        """For the reader. Gives False if it may not open the file now."""
        name = os.fsencode(os.path.realpath(path))[:4096] + b"\0"
        self._shared[_IS_WANTED] = False
        self._shared[_PATH : _PATH + len(name)] = name
        time.sleep(0)  # each side writes before it looks, and a system call keeps that order
        try:
            yield not self._shared[_REMOVERS_RUN]
        finally:
            self._shared[_PATH] = 0

    @property
    def is_wanted(self) -> bool:
        return bool(self._shared[_IS_WANTED])

    def program_starts(self, pid: int, program: str, argv: Sequence[str]) -> None:
        """For the tracer, while the process is stopped."""
        if program not in ("rm", "unlink", "mv") and not (program == "find" and "-delete" in argv):
            return
        self._removers.add(pid)
        self._shared[_REMOVERS_RUN] = True
        time.sleep(0)
        held = os.fsdecode(self._shared[_PATH : self._shared.find(b"\0", _PATH)])
        named = (os.path.realpath(os.path.join(f"/proc/{pid}/cwd", word)) for word in argv[1:])
        if held and any(f"{held}/".startswith(f"{path}/") for path in named):
            self._shared[_IS_WANTED], deadline = True, time.monotonic() + _PATIENCE
            while self._shared[_PATH] and time.monotonic() < deadline:
                time.sleep(0.001)

    def program_ended(self, pid: int) -> None:
        if pid in self._removers:
            self._removers.remove(pid)
            self._shared[_REMOVERS_RUN] = bool(self._removers)

    def tracing_ended(self) -> None:
        self._shared[_REMOVERS_RUN] = False

"""A progress bar that shows only on a terminal, and only once the work has proved long."""

import contextlib
import os
import sys
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, NoReturn

from kaldicheck.units import counted

if TYPE_CHECKING:
    from tqdm import tqdm

_QUIET_START, _INTERVAL = 0.7, 0.1  # seconds
_WITH_SHARE = "{bar:24} {percentage:3.0f}%  {desc}, {remaining} left"


@contextlib.contextmanager
def progress_bar(noun: str) -> Iterator[Callable[[int, float | None], None] | None]:
    """Gives a callback for (things done, share done or None), cheap enough for every item; None off a terminal."""
    if not _is_foreground_terminal():
        yield None
        return
    bar = _Bar(noun)
    try:
        yield bar.update
    finally:
        bar.close()


def _is_foreground_terminal() -> bool:
    if sys.stderr is None or not sys.stderr.isatty():
        return False
    try:
        return os.tcgetpgrp(sys.stderr.fileno()) == os.getpgrp()
    except OSError:  # a terminal, but not the one that controls this process
        return True


class _Bar:
    def __init__(self, noun: str) -> None:
        self._noun = noun
        self._due = time.monotonic() + _QUIET_START
        self._shown: tqdm[NoReturn] | None = None
        self._share: float | None = None

    def update(self, done: int, share: float | None) -> None:
        if (now := time.monotonic()) < self._due:
            return
        self._due, share = now + _INTERVAL, None if share is None else min(share, 1.0)
        if (share is None) != (self._share is None) or (share or 0) < (self._share or 0):  # the next file
            self.close()
        self._share, text = share, counted(done, self._noun)
        if self._shown is None:
            from tqdm import tqdm

            form = "{desc}" if share is None else _WITH_SHARE
            self._shown = tqdm(desc=text, total=1, initial=share or 0, bar_format=form, leave=False, dynamic_ncols=True)
        else:
            self._shown.n, self._shown.desc = share or 0, text
            self._shown.refresh()

    def close(self) -> None:
        if self._shown is not None:
            self._shown.close()
        self._shown = None

"""A progress bar that shows only on a terminal, and only once the work has proved long."""

import contextlib
import os
import sys
import time
from collections.abc import Callable, Iterator

from kaldicheck.render.style import Style
from kaldicheck.units import counted, duration_text

_QUIET_START, _INTERVAL = 0.7, 0.1  # seconds
_BAR_WIDTH = 24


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
        bar.draw("")


def _is_foreground_terminal() -> bool:
    if sys.stderr is None or not sys.stderr.isatty():
        return False
    try:
        return os.tcgetpgrp(sys.stderr.fileno()) == os.getpgrp()
    except OSError:  # a terminal, but not the one that controls this process
        return True


class _Bar:
    def __init__(self, noun: str) -> None:
        self._noun, self._style = noun, Style.of(sys.stderr)
        self._started = time.monotonic()
        self._due = self._started + _QUIET_START
        self._share = 0.0
        self._shown = 0  # columns

    def update(self, done: int, share: float | None) -> None:
        if (now := time.monotonic()) < self._due:
            return
        self._due, line = now + _INTERVAL, counted(done, self._noun)
        if share is not None:
            share = min(share, 1.0)
            if share < self._share:  # the next file
                self._started = now
            self._share, filled = share, round(share * _BAR_WIDTH)
            bar = self._style.pick("█", "#") * filled + self._style.pick("░", "-") * (_BAR_WIDTH - filled)
            line = f"{bar} {share:4.0%}  {line}"
            if share > 0.02 and now - self._started > 2:
                line += f", {duration_text((now - self._started) * (1 - share) / share)} left"
        self.draw(line[: self._style.width - 1])

    def draw(self, line: str) -> None:
        if line or self._shown:
            with contextlib.suppress(OSError):
                os.write(sys.stderr.fileno(), f"\r{line.ljust(self._shown)}\r".encode())
            self._shown = len(line)

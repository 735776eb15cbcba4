"""Lends the terminal to a command that has made a process group of its own, once it needs it."""

import contextlib
import os
import signal

from kaldicheck.supervise import procfs
from kaldicheck.supervise.signals import has_left_its_job


class Foreground:
    """Until then the rest of the caller's pipeline keeps it, and Ctrl-C and Ctrl-Z are passed on."""

    def __init__(self, command: int) -> None:
        self._command = command
        self.is_lent = False
        self._was_stopped: set[int] = set()

    def attend(self) -> None:
        """`timeout` ignores the signal that stops its child for reading the terminal, so look at its children."""
        if not has_left_its_job(self._command) or not self._is_held():
            return
        stopped = set(filter(procfs.is_stopped, procfs.children(self._command)))
        # A traced process shows as stopped at every event, so look twice.
        if stopped & self._was_stopped and not procfs.is_stopped(self._command):
            self.lend()
        self._was_stopped = stopped

    def lend(self) -> bool:
        if not has_left_its_job(self._command) or not self._is_held():
            return False
        self._give_to(self._command)
        self.is_lent = True
        with contextlib.suppress(OSError):
            os.killpg(self._command, signal.SIGCONT)
        return True

    def take_back(self) -> None:
        if self.is_lent:
            self.is_lent = False
            self._give_to(os.getpgrp())

    def _is_held(self) -> bool:
        return procfs.stat_fields("self").get(procfs.FOREGROUND_GROUP) == b"%d" % os.getpgrp()

    def _give_to(self, group: int) -> None:
        with contextlib.suppress(OSError), open("/dev/tty", "rb", buffering=0) as terminal:
            os.tcsetpgrp(terminal.fileno(), group)

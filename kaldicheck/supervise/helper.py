"""A process of kaldicheck's own that follows a job and sends events: the tracer, or the server of the wrappers."""

import contextlib
import fcntl
import gc
import os
import signal
from collections.abc import Callable, Collection
from typing import NoReturn

from kaldicheck.supervise.events import Event, Receiver, Sender
from kaldicheck.supervise.tracer import ptrace

Attach = Callable[[], Callable[[Sender], None]]  # raises OSError, or returns the function that follows the job


class Helper:
    """Start it before the job is released. Raises OSError if it cannot attach."""

    def __init__(self, name: str, attach: Attach, pause_at_exec: bool, keep: Collection[int] = ()) -> None:
        events, send = os.pipe()
        answers, self._answer = os.pipe()
        with contextlib.suppress(OSError):
            fcntl.fcntl(send, fcntl.F_SETPIPE_SZ, 1 << 19)
        supervisor = os.getpid()
        self._pid = os.fork()
        if self._pid == 0:
            _become_helper(name, attach, supervisor, send, answers if pause_at_exec else None, keep)
        os.close(send)
        os.close(answers)
        self._receiver = Receiver(events)
        error = (os.read(events, 1) or b"\x01")[0]  # a seccomp filter may kill a process that tries to trace
        if error:
            Helper.close(self)
            raise OSError(error, os.strerror(error))

    def receive(self, timeout: float) -> list[Event] | None:
        return self._receiver.receive(timeout)

    def answer(self) -> None:
        """Let the program of a "paused" event start."""
        with contextlib.suppress(OSError):
            os.write(self._answer, b"\0")

    def let_go(self) -> None:
        """Have the helper leave what still runs. `receive` then comes to an end."""
        self.answer()
        os.kill(self._pid, signal.SIGTERM)

    def close(self) -> None:
        os.kill(self._pid, signal.SIGKILL)
        os.waitpid(self._pid, 0)
        os.close(self._receiver.fd)
        os.close(self._answer)


def _become_helper(
    name: str, attach: Attach, supervisor: int, send: int, answers: int | None, keep: Collection[int]
) -> NoReturn:
    try:
        gc.freeze()  # collecting the parent's objects would copy their pages, and might close descriptors
        os.setsid()  # out of reach of Ctrl-Z, which would stop every traced process with it
        ptrace.name_this_process(name)
        ptrace.signal_at_parent_death(signal.SIGTERM)
        for fd in map(int, os.listdir("/proc/self/fd")):
            if fd not in (send, answers, *keep):
                with contextlib.suppress(OSError):
                    os.close(fd)
        try:
            follow = attach()
        except OSError as error:
            os.write(send, bytes([error.errno or 1]))
        else:
            if os.getppid() == supervisor:
                os.write(send, b"\0")
                follow(Sender(send, answers))
    finally:
        os._exit(0)

"""Starts the tracer for a job, and reads its events."""

import contextlib
import fcntl
import gc
import os
import signal
from typing import NoReturn

from kaldicheck.supervise import procfs, ptrace
from kaldicheck.supervise.events import Event, Receiver, Sender
from kaldicheck.supervise.job import Job
from kaldicheck.supervise.tracer import PROCESS_NAME, Tracer


class Refused(Exception):
    """This host does not let us trace. The message says why, as far as can be told."""


class Tracing:
    """A tracer process attached to a job that has not been released yet."""

    def __init__(self, job: Job, pause_at_exec: bool) -> None:
        events, send = os.pipe()
        answers, self._answer = os.pipe()
        with contextlib.suppress(OSError):
            fcntl.fcntl(send, fcntl.F_SETPIPE_SZ, 1 << 18)
        supervisor = os.getpid()
        self._pid = os.fork()
        if self._pid == 0:
            _become_tracer(job, supervisor, send, answers if pause_at_exec else None)
        os.close(send)
        os.close(answers)
        self._receiver = Receiver(events)
        error = os.read(events, 1) or b"\x01"  # a seccomp filter may kill a process that tries
        if error != b"\0":
            self.close()
            raise Refused(_why_refused(error[0]))

    def receive(self, timeout: float) -> list[Event] | None:
        return self._receiver.receive(timeout)

    def answer(self) -> None:
        """Let the program of a "paused" event start."""
        with contextlib.suppress(OSError):
            os.write(self._answer, b"\0")

    def let_go(self) -> None:
        """Have the tracer leave what still runs. `receive` then comes to an end."""
        self.answer()
        os.kill(self._pid, signal.SIGTERM)

    def close(self) -> None:
        os.kill(self._pid, signal.SIGKILL)
        os.waitpid(self._pid, 0)
        os.close(self._receiver.fd)
        os.close(self._answer)


def is_supervised() -> bool:
    """Whether another kaldicheck traces this process."""
    tracer = procfs.number(procfs.read("self", "status"), b"TracerPid")
    return bool(tracer) and procfs.read(tracer or 0, "comm").strip() == PROCESS_NAME.encode()


def _become_tracer(job: Job, supervisor: int, send: int, answers: int | None) -> NoReturn:
    try:
        gc.freeze()  # collecting the parent's objects would copy their pages, and might close descriptors
        os.setsid()  # out of reach of Ctrl-Z, which would stop every traced process with it
        ptrace.name_this_process(PROCESS_NAME)
        ptrace.signal_at_parent_death(signal.SIGTERM)
        for fd in map(int, os.listdir("/proc/self/fd")):
            if fd not in (send, answers):
                with contextlib.suppress(OSError):
                    os.close(fd)
        try:
            ptrace.seize(job.pid)
        except OSError as error:
            os.write(send, bytes([error.errno or 1]))
        else:
            if os.getppid() == supervisor:
                os.write(send, b"\0")
                Tracer(Sender(send), answers).follow(job.pid, job.argv)
    finally:
        os._exit(0)


def _why_refused(number: int) -> str:
    if tracer := procfs.number(procfs.read("self", "status"), b"TracerPid"):
        return f"{os.fsdecode(procfs.read(tracer, 'comm')).strip() or 'a debugger'} already traces this process"
    scope = procfs.read("sys", "kernel/yama/ptrace_scope").strip()
    return (
        f"kernel.yama.ptrace_scope is {scope.decode()}" if scope in (b"2", b"3") else f"ptrace: {os.strerror(number)}"
    )

"""Starts the user's command as it would start alone, and stands in for it towards the caller."""

import contextlib
import errno
import os
import signal
import time
from collections.abc import Iterator, Mapping
from typing import NoReturn

from kaldicheck.host.environ import original_environ
from kaldicheck.supervise.tracer import ptrace

_STOPS = (signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU)
ENDING = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM)
_RELAYED = (*ENDING, *_STOPS, signal.SIGCONT, signal.SIGUSR1, signal.SIGUSR2, signal.SIGALRM, signal.SIGXCPU)
_FROM_KERNEL = 0x80
# A signal to the process group reaches the command by itself. This is how long the news of that may take.
_RELAY_DELAY = 0.15


class SignalState:
    """Holds back the signals meant for the command, and remembers how the caller had set them."""

    def __enter__(self) -> "SignalState":
        self._mask = signal.pthread_sigmask(signal.SIG_BLOCK, [*_RELAYED, signal.SIGCHLD])
        self._ignored_children = signal.getsignal(signal.SIGCHLD) == signal.SIG_IGN
        if self._ignored_children:  # the kernel would discard the command's status
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        return self

    def __exit__(self, *_error: object) -> None:
        while signal.sigtimedwait(_RELAYED, 0):
            pass
        self._restore()

    def pass_to_command(self) -> None:
        # Python ignores the first two for itself, and the handlers of the rest must not run before exec.
        for number in (signal.SIGPIPE, signal.SIGXFSZ, *(n for n in _RELAYED if callable(signal.getsignal(n)))):
            signal.signal(number, signal.SIG_DFL)
        self._restore()

    def _restore(self) -> None:
        if self._ignored_children:
            signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_SETMASK, self._mask)


class Job:
    """The command, as a child of this process. It waits before exec until `release`."""

    def __init__(self, argv: list[str], environ: Mapping[str, str], signals: SignalState, stdout: int | None) -> None:
        self.argv = argv
        self.interrupted: tuple[int, float] | None = None  # the latest ending signal from outside, and its time
        self.resumed = 0.0  # when it last went on after Ctrl-Z
        self.exec_error: OSError | None = None
        self._delivered: dict[int, float] = {}
        self._to_relay: dict[int, float] = {}
        gate, self._gate = os.pipe()
        self._replies, reply = os.pipe()
        self.pid = os.fork()
        if self.pid == 0:
            try:
                os.close(self._gate)
                ptrace.allow_tracing_from(os.getppid())
                os.write(reply, b"\0")
                if os.read(gate, 1):
                    if stdout is not None:
                        os.dup2(stdout, 1)
                    signals.pass_to_command()
                    _execute(argv, environ, reply)
            finally:
                os._exit(125)
        os.close(gate)
        os.close(reply)
        os.read(self._replies, 1)

    def release(self) -> None:
        with contextlib.suppress(BrokenPipeError):  # killed already; `wait` tells
            os.write(self._gate, b"\0")
        os.close(self._gate)

    def cancel(self) -> None:
        """End a job that was never released."""
        os.close(self._gate)
        os.close(self._replies)
        os.waitpid(self.pid, 0)

    def note_delivery(self, number: int, when: float) -> None:
        self._delivered[number] = when

    def wait(self) -> int:
        """Relay signals and mirror stops until the command ends. Returns its wait status."""
        while True:
            pid, status = os.waitpid(self.pid, os.WNOHANG | os.WUNTRACED)
            if pid and not os.WIFSTOPPED(status):
                break
            if pid and os.WSTOPSIG(status) in _STOPS:
                self._stop_too(os.WSTOPSIG(status))
            self._take_signal(0.02 if self._to_relay else 0.5)
            for number in list(self._due()):
                os.kill(self.pid, number)
        while self._take_signal(0):
            pass
        if reply := os.read(self._replies, 1):
            self.exec_error = OSError(reply[0], os.strerror(reply[0]))
        os.close(self._replies)
        return status

    def _take_signal(self, timeout: float) -> bool:
        caught = signal.sigtimedwait([*_RELAYED, signal.SIGCHLD], timeout)
        # Python makes up a result if this process was stopped in the call.
        if caught is None or caught.si_signo not in _RELAYED:
            return caught is not None
        number, now = caught.si_signo, time.time()
        if number in ENDING and signal.getsignal(number) != signal.SIG_IGN:
            self.interrupted = (number, now)
        if number == signal.SIGCONT:
            self.resumed = now
        # A terminal signals the whole process group, but tells only the session's leader of a hang-up.
        for_leader = number in (signal.SIGHUP, signal.SIGCONT) and os.getsid(0) == os.getpid()
        reached_command = caught.si_code == _FROM_KERNEL and not for_leader and number != signal.SIGALRM
        if not reached_command and caught.si_pid != self.pid:
            self._to_relay.setdefault(number, now)
        return True

    def _due(self) -> Iterator[int]:
        for number, caught in list(self._to_relay.items()):
            if self._delivered.get(number, 0) > caught - _RELAY_DELAY:
                del self._to_relay[number]
            elif time.time() > caught + _RELAY_DELAY:
                del self._to_relay[number]
                yield number

    def _stop_too(self, number: int) -> None:
        """The caller's shell sees only this process, and takes the terminal back once it stops."""
        self._to_relay.pop(number, None)
        signal.raise_signal(number)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [number])
        signal.pthread_sigmask(signal.SIG_BLOCK, [number])
        self.resumed = time.time()


def become(argv: list[str]) -> NoReturn:
    """Replace this process with the command, as if kaldicheck had never been in front of it."""
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execvpe(argv[0], argv, original_environ())


def _execute(argv: list[str], environ: Mapping[str, str], reply: int) -> NoReturn:
    try:
        try:
            os.execvpe(argv[0], argv, environ)
        except OSError as error:
            if error.errno != errno.ENOEXEC:
                raise
            import shutil

            os.execve("/bin/sh", ["sh", shutil.which(argv[0]) or argv[0], *argv[1:]], environ)  # no "#!" line
    except (OSError, ValueError) as error:
        number = getattr(error, "errno", None) or errno.ENOENT
        os.write(reply, bytes([number]))
        os._exit(127 if number == errno.ENOENT else 126)

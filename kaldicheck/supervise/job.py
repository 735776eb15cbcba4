"""Starts the user's command as it would start alone, and stands in for it towards the caller."""

import contextlib
import errno
import os
import re
import signal
from collections.abc import Mapping
from typing import NoReturn

from kaldicheck.errors import CannotCheck
from kaldicheck.host.environ import original_environ
from kaldicheck.supervise import own_process, procfs
from kaldicheck.supervise.foreground import Foreground
from kaldicheck.supervise.relay.protocol import RelayClient
from kaldicheck.supervise.signals import SignalForwarder, SignalState

_LOOK_SECONDS = 0.15
_FLUSH_SECONDS = 1.0


class CannotFork(CannotCheck):
    """The command has not started. It can still take the place of this process."""


class Job:
    """The command, as a child of this process. It waits before exec until `release`."""

    def __init__(
        self,
        argv: list[str],
        environ: Mapping[str, str],
        signals: SignalState,
        redirections: Mapping[int, int],
        cwd: str | None = None,
    ) -> None:
        """`redirections` gives descriptors of the command, and what each is to be a copy of."""
        self.argv = argv
        self.exec_error: OSError | None = None
        caller = os.getppid()
        try:
            gate, self._gate = os.pipe()
            self._replies, reply = os.pipe()
            self.pid = os.fork()
        except OSError as error:
            raise CannotFork(f"no process can be started ({error.strerror})") from error
        if self.pid == 0:
            try:
                os.close(self._gate)
                own_process.allow_tracing_from(os.getppid())
                for fd, original in redirections.items():
                    os.dup2(original, fd)
                if cwd:
                    os.chdir(cwd)
                os.write(reply, b"\0")
                if os.read(gate, 1):
                    signals.pass_to_command()
                    os.write(reply, bytes([error_number := _execute(argv, environ, caller)]))
                    os._exit(shell_status(error_number))
            finally:
                os._exit(125)
        os.close(gate)
        os.close(reply)
        os.read(self._replies, 1)
        self.signals = SignalForwarder(self.pid)

    def release(self) -> None:
        with contextlib.suppress(BrokenPipeError):  # killed already; `wait` tells
            os.write(self._gate, b"\0")
        os.close(self._gate)

    def cancel(self) -> None:
        """End a job that was never released."""
        os.close(self._gate)
        os.close(self._replies)
        os.waitpid(self.pid, 0)
        self.signals.close()

    def wait(self, relay: RelayClient | None = None) -> int:
        """Pass signals on and mirror stops until the command ends. Returns its wait status."""
        foreground = Foreground(self.pid)
        while True:
            pid, status = os.waitpid(self.pid, os.WNOHANG | os.WUNTRACED)
            if pid and not os.WIFSTOPPED(status):
                break
            if pid and not (os.WSTOPSIG(status) in (signal.SIGTTIN, signal.SIGTTOU) and foreground.lend()):
                if relay:
                    relay.flush(_FLUSH_SECONDS)
                had_terminal, foreground = foreground.is_lent, Foreground(self.pid)
                self.signals.stop_too(os.WSTOPSIG(status), whole_group=had_terminal)
            if not self.signals.attend(_LOOK_SECONDS):
                foreground.attend()
            if self.signals.window_changed and relay:
                self.signals.window_changed = False
                if relay.resize():  # the job may have asked before its pseudo-terminal knew
                    with contextlib.suppress(OSError):
                        os.killpg(os.getpgid(self.pid), signal.SIGWINCH)
        if foreground.is_lent and os.WIFSIGNALED(status) and os.WTERMSIG(status) == signal.SIGINT:
            os.kill(os.getpid(), signal.SIGINT)  # Ctrl-C went past this process
        foreground.take_back()
        self.signals.take(0)
        self.signals.close()
        if reply := os.read(self._replies, 1):
            self.exec_error = OSError(reply[0], os.strerror(reply[0]))
        os.close(self._replies)
        return status


def become(argv: list[str]) -> NoReturn:
    """Replace this process with the command, as if kaldicheck had never been in front of it. Raises OSError."""
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    error_number = _execute(argv, original_environ(), os.getppid())
    raise OSError(error_number, os.strerror(error_number))


def with_interpreter(argv: list[str], environ: Mapping[str, str], cwd: str | None) -> list[str]:
    """The words as they will be once a script's "#!" line has been followed."""
    import shutil

    path = shutil.which(os.path.join(cwd or "", argv[0]) if "/" in argv[0] else argv[0], path=environ.get("PATH"))
    with contextlib.suppress(OSError, ValueError), open(path or "", "rb") as file:
        first = os.fsdecode(file.readline(256))
        words = [word for word in first[2:].split() if not (word.startswith("-") or word.endswith("/env"))]
        if crlf := re.fullmatch(r"#! *(\S*/env) +(\S+\r)\n", first):
            return [*crlf.groups(), *argv]  # env finds no program of that name
        if first.startswith("#!") and words:
            return [words[0], *argv]
    return argv


def shell_status(error_number: int | None) -> int:
    """What a shell returns for a command that it could not start."""
    return 127 if error_number == errno.ENOENT else 126


def _execute(argv: list[str], environ: Mapping[str, str], caller: int) -> int:
    """Returns only if it fails, with the errno."""
    try:
        try:
            os.execvpe(argv[0], argv, environ)
        except OSError as error:
            if error.errno != errno.ENOEXEC:
                raise
            import shutil

            # Bash runs a script that has no "#!" line itself; everything else leaves it to sh.
            shell = shell if (shell := procfs.link(caller, "exe")).endswith("/bash") else "/bin/sh"
            os.execve(shell, [shell, shutil.which(argv[0], path=environ.get("PATH")) or argv[0], *argv[1:]], environ)
    except (OSError, ValueError) as error:
        return getattr(error, "errno", None) or errno.ENOENT

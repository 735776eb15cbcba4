"""Opens what an rxfilename names. The only place in `tables` that starts a process."""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import IO

from kaldicheck import codes
from kaldicheck.files.limits import RunawayText
from kaldicheck.findings import Finding
from kaldicheck.tables.formats.records import Flaw
from kaldicheck.tables.source import FileSource, Pulse

_OWN_DESCRIPTORS = ("/dev/stdin", "/dev/fd/", "/proc/self/")  # these mean something else in each process
_STDERR_TAIL = 1000


class NotRegular(Exception):
    """A pipe or a device: opening it may block, and reading it takes the data from its real reader."""


@dataclass
class PlainOutput:
    stream: IO[bytes]
    findings: list[Finding] = field(default_factory=list)
    failure: str | None = None  # "exit 1: No such file"


def resolve(path: str, cwd: str | None) -> str:
    return os.path.join(cwd, path) if cwd and path else path


def open_regular(path: str, cwd: str | None, pulse: Pulse) -> FileSource:
    """Raises OSError or NotRegular."""
    path = resolve(path, cwd)
    mode = os.stat(path).st_mode
    if stat.S_ISDIR(mode):
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR))
    if not stat.S_ISREG(mode) or path.startswith(_OWN_DESCRIPTORS):
        raise NotRegular
    return FileSource(os.open(path, os.O_RDONLY | os.O_NONBLOCK), pulse)


def failure_flaw(error: OSError, subject: str = "") -> Flaw:
    """`subject` is what the problem starts with, such as "points to a file that "."""
    if error.errno in (errno.ENOENT, errno.ENOTDIR):
        return Flaw(codes.FILE_MISSING, f"{subject}does not exist")
    code = codes.PERMISSION_DENIED if isinstance(error, PermissionError) else codes.READ_FAILED
    code = codes.MALFORMED_LINE if isinstance(error, RunawayText) else code
    return Flaw(code, f"{subject}cannot be read: {error.strerror or error}")


@contextmanager
def plain_output(command: str, cwd: str | None) -> Iterator[PlainOutput]:
    """Run a command as Kaldi would, but keep its stderr for the report and give it no stdin."""
    import subprocess
    import threading

    pipe = subprocess.PIPE
    with subprocess.Popen(command, shell=True, cwd=cwd, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe) as shell:
        assert shell.stdout and shell.stderr
        tail = bytearray()
        listener = threading.Thread(target=_keep_tail, args=(os.dup(shell.stderr.fileno()), tail), daemon=True)
        listener.start()
        output = PlainOutput(shell.stdout)
        try:
            yield output
        except BaseException:
            shell.kill()
            raise
    listener.join(1)  # something that the command left running may hold the pipe open
    if shell.returncode:
        status = f"exit {shell.returncode}" if shell.returncode > 0 else f"signal {-shell.returncode}"
        said = os.fsdecode(bytes(tail)).strip().rpartition("\n")[2]
        output.failure = f"{status}: {said}" if said else status
        output.findings.append(
            Finding(codes.STAGE_FAILED, "error", f"the command '{command}' failed ({output.failure})")
        )


def _keep_tail(fd: int, tail: bytearray) -> None:
    with open(fd, "rb", buffering=0) as stream:
        while data := stream.read(1 << 16):
            tail[:] = (tail + data)[-_STDERR_TAIL:]

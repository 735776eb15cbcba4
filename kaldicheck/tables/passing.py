"""Copies a stream, and checks it as an archive on the side."""

import errno
import os
import queue
import select
import threading

from kaldicheck import codes
from kaldicheck.errors import CannotCheck
from kaldicheck.findings import Finding, Report

_CHUNK = 1 << 17
_BACKLOG = 128  # chunks that the check may lag behind, before it holds the stream up


class StreamCopier(threading.Thread):
    """Passes each chunk on as soon as it arrives, and only then hands it to the check."""

    def __init__(self, source: int, sink: int) -> None:
        super().__init__(daemon=True)
        self.read_error: OSError | None = None
        self.write_error: OSError | None = None
        self._source, self._sink = source, sink
        self._chunks: queue.Queue[bytes] = queue.Queue(_BACKLOG)
        self._ended = False

    def take(self) -> bytes:
        """The next chunk; empty at the end."""
        data = b"" if self._ended else self._chunks.get()
        self._ended = not data
        return data

    def finish(self) -> None:
        """Let the rest pass unchecked."""
        while self.take():
            pass

    def run(self) -> None:
        try:
            while not self.write_error and (data := self._read()):
                self._write(data)
                self._chunks.put(data)
        except OSError as error:
            self.read_error = error
        finally:
            self._chunks.put(b"")

    def _read(self) -> bytes:
        """Waits for input, but notices meanwhile if the output loses its reader."""
        watch = select.poll()
        watch.register(self._source, select.POLLIN)
        watch.register(self._sink, 0)
        if self._source in dict(watch.poll()):
            return os.read(self._source, _CHUNK)
        self.write_error = BrokenPipeError()
        return b""

    def _write(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest and not self.write_error:
            try:
                rest = rest[os.write(self._sink, rest) :]
            except BlockingIOError:
                select.select([], [self._sink], [])
            except OSError as error:
                self.write_error = error


def check_copied(copier: StreamCopier, dim: int | None, frames: int | None) -> Report:
    from kaldicheck.tables.describe import table_report
    from kaldicheck.tables.names import refuse_json
    from kaldicheck.tables.scan import ScanOptions, scan_stream
    from kaldicheck.tables.source import Stop

    first = [copier.take()]
    refuse_json("the input", first[0])

    def read_some(_: int) -> bytes:
        data = first.pop() if first else copier.take()
        if not data and (copier.read_error or copier.write_error):  # the record in hand is not cut, only unseen
            raise Stop("the stream was not passed on to its end")
        return data

    result = scan_stream(read_some, ScanOptions(dim=dim, frames=frames))
    copier.finish()
    if copier.read_error:
        raise CannotCheck(f"cannot read the input: {copier.read_error.strerror}")
    report = table_report([result], quick=False)
    if copier.write_error:  # the rest never came by, and so is no part of the subject
        report.findings = [finding for finding in report.findings if finding not in result.gaps]
    if isinstance(copier.write_error, BrokenPipeError):
        message = "the next stage closed the pipe early, so only what came before was checked"
        report.findings.append(Finding(codes.EARLY_CLOSE, "note", message))
    elif copier.write_error:
        code = codes.DISK_FULL if copier.write_error.errno == errno.ENOSPC else codes.WRITE_FAILED
        report.findings.insert(0, Finding(code, "error", f"cannot write the output: {copier.write_error.strerror}"))
    return report

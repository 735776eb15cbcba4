"""The one reader of gzip, of lines and of whole files. Each stops at the limits of `limits.py`."""

import contextlib
import errno
import gzip
import io
import json
import os
import stat
import zlib
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

from kaldicheck.files import limits
from kaldicheck.files.limits import RunawayText, TooLarge
from kaldicheck.units import size_text

GZIP_MAGIC = b"\x1f\x8b"
GZIP_ERRORS = (EOFError, zlib.error, gzip.BadGzipFile)

ReadSome = Callable[[int], bytes]  # gives up to that many bytes, and none only at the end

_BLOCK = 1 << 17
_LONGEST_PERIOD = 4096
_SHOWN_BYTES = 20


def open_regular_file(path: str) -> io.BufferedReader:
    """Raises OSError, and never waits on a named pipe."""
    mode = os.stat(path).st_mode
    if not stat.S_ISREG(mode):
        raise OSError(errno.EINVAL, "it is a directory" if stat.S_ISDIR(mode) else "it is not a regular file")
    return open(path, "rb")


def is_gzip(file: io.BufferedReader) -> bool:
    return file.peek(len(GZIP_MAGIC)).startswith(GZIP_MAGIC)


def unzipped(file: io.BufferedReader, path: str, any_ratio_up_to: int = limits.MAX_INFLATED_BYTES) -> ReadSome:
    """Reads a file that may be gzipped. It gives all that comes before any damage, and then raises GZIP_ERRORS."""
    return _Gunzip(file, path, any_ratio_up_to).read_unpacked if is_gzip(file) else file.read1


class _Gunzip:
    """Counts the bytes on both sides of the gzip module."""

    def __init__(self, file: BinaryIO, path: str, any_ratio_up_to: int) -> None:
        self._file, self._path, self._any_ratio_up_to = file, path, any_ratio_up_to
        self._packed = self._unpacked = self._idle = 0
        self._gzip = gzip.GzipFile(fileobj=self, mode="rb")  # type: ignore[call-overload]

    def read(self, size: int) -> bytes:
        """For the gzip module, which passes over padding and names of any length, a byte at a time."""
        if self._idle > limits.MAX_GZIP_IDLE_BYTES:
            size_limit = size_text(limits.MAX_GZIP_IDLE_BYTES)
            raise TooLarge(self._path, f"more of its gzip data than the limit of {size_limit} unpacks to nothing")
        data = self._file.read(size)
        self._packed, self._idle = self._packed + len(data), self._idle + len(data)
        return data

    def read_unpacked(self, size: int) -> bytes:
        data: bytes = self._gzip.read1(size)
        self._unpacked, self._idle = self._unpacked + len(data), 0
        if self._unpacked > max(self._any_ratio_up_to, limits.MAX_GZIP_RATIO * self._packed):
            reason = f"it unpacks to more than the limit of {limits.MAX_GZIP_RATIO} times its size"
            raise TooLarge(self._path, f"{reason}, and to over {size_text(self._any_ratio_up_to)}")
        return data


def read_up_to(read_some: ReadSome, size: int) -> bytes:
    """Fewer bytes at the end, and at damage to a gzip file, which is for its own check to report."""
    data = bytearray()
    with contextlib.suppress(*GZIP_ERRORS, TooLarge):
        while more := read_some(size - len(data)):
            data += more
    return bytes(data)


def read_head(file: io.BufferedReader, size: int) -> bytes:
    """The first bytes, unzipped if need be."""
    return read_up_to(unzipped(file, file.name), size)


def line_blocks(read_some: ReadSome, longest: int = limits.MAX_LINE_BYTES, *, at_cr: bool = False) -> Iterator[bytes]:
    """Whole lines, many at a time; only the last may lack its end. With `at_cr`, a lone CR ends a line too.

    Raises RunawayText.
    """
    held: list[bytes] = []
    size = repeated = 0  # of the unfinished line, and of the last blocks that only repeat themselves
    while data := read_some(_BLOCK):
        repeated = repeated + len(data) if (unit := repeated_unit(data)) else 0
        if repeated > limits.MAX_REPEATED_BYTES:
            shown = "NUL bytes" if unit == b"\0" else repr(unit[:_SHOWN_BYTES].decode(errors="replace"))
            size_limit = size_text(limits.MAX_REPEATED_BYTES)
            raise RunawayText(errno.EFBIG, f"it only repeats {shown} for more than the limit of {size_limit}")
        end = data.rfind(b"\n") + 1 or (data.rfind(b"\r", 0, -1) + 1 if at_cr else 0)
        size = len(data) - end + (0 if end else size)
        if size > longest:
            raise RunawayText(errno.EFBIG, f"it has a line that is longer than the limit of {size_text(longest)}")
        if end and not repeated:  # millions of faulty lines would keep their reader busy
            yield b"".join([*held, data[:end]])
            held, data = [], data[end:]
        held.append(data)
    if any(held):
        yield b"".join(held)


def repeated_unit(data: bytes) -> bytes:
    """The few bytes that fill the whole block, if there are such; whole lines if they have any."""
    period = data.find(data[: min(_LONGEST_PERIOD, len(data) // 2)], 1, 2 * _LONGEST_PERIOD)
    if period < 0 or not data.startswith(data[period:]):
        return b""
    start = data.find(b"\n", 0, period) + 1
    return data[start : start + period]


def read_lines(file: BinaryIO, longest: int = limits.MAX_LINE_BYTES) -> Iterator[bytes]:
    """Each with its end. Raises RunawayText."""
    for block in line_blocks(file.read, longest):
        yield from io.BytesIO(block)


def read_whole(file: BinaryIO, path: str, limit: int) -> bytes:
    """Of a regular file of text. Raises TooLarge and RunawayText before it takes the memory."""
    size = os.fstat(file.fileno()).st_size
    if size > limit:
        raise TooLarge(path, f"it has {size_text(size)}, and the limit for such a file is {size_text(limit)}")
    if size > limits.MAX_REPEATED_BYTES:
        for _ in line_blocks(file.read, at_cr=True):
            pass
        file.seek(0)
    return file.read()


def parse_json(text: str | bytes) -> Any:
    """Raises ValueError or RecursionError. Python takes up to 80 bytes of memory for a value of two."""
    if len(text) > limits.MAX_JSON_VALUES:
        commas = text.count(",") if isinstance(text, str) else text.count(b",")
        if commas > limits.MAX_JSON_VALUES:
            raise ValueError(f"it has more than the limit of {limits.MAX_JSON_VALUES:,} values")
    return json.loads(text)

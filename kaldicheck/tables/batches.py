"""The fast path: many binary records at a time, when they look like one that was just read.

It only ever says "sound". Whatever it does not pass is read alone, so faults are judged in one place.
"""

import os
import re
from dataclasses import dataclass
from itertools import repeat
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kaldicheck.tables.binary import compressed_size
from kaldicheck.tables.ledger import Column
from kaldicheck.tables.records import KEY, Record
from kaldicheck.tables.source import FileSource, Source
from kaldicheck.tables.values import FLOAT_MAX

Bytes = NDArray[np.uint8]
Mask = NDArray[np.bool_]

_SMALL = 4200  # bytes; for larger plain records the values outweigh the cost of reading each alone
_COMPRESSED_FIELDS = np.dtype([("low", "<f4"), ("spread", "<f4"), ("rows", "<i4"), ("cols", "<i4")])
_USUAL_KEY, _KEY_AND_HEADER = 32, 256


class Run(NamedTuple):
    """Sound records that follow each other in an archive."""

    keys: list[bytes]
    starts: Column
    rows: Column
    end: int


@dataclass(frozen=True)
class Mould:
    """Small plain records of one shape, or compressed matrices of one encoding and dimension."""

    encoding: str
    header: bytes
    dtype: str | None
    rows: int
    dim: int
    width: int  # how many bytes of each record are looked at

    @classmethod
    def of(cls, record: Record | None, quick: bool) -> "Mould | None":
        floats = record.floats if record else None
        if not record or not floats or not floats.header or record.end == floats.start:
            return None
        size = record.end - floats.start
        if floats.dtype and size > _SMALL:
            return None
        width = len(floats.header) + (size if floats.dtype and not quick else 0)
        return cls(floats.encoding, floats.header, floats.dtype, record.rows, record.dim, width)

    def plain_size(self) -> int:
        return len(self.header) + self.rows * self.dim * np.dtype(self.dtype).itemsize

    def compressed_sizes(self) -> tuple[int, int]:
        """After its header, a compressed matrix has this many bytes, and this many more for each row."""
        base = compressed_size(self.encoding, 0, self.dim)
        return base, compressed_size(self.encoding, 1, self.dim) - base

    def stride(self) -> int:
        """About how many bytes are read for each record of an archive."""
        return self.plain_size() + _USUAL_KEY if self.dtype else self.width

    def screen(self, data: Bytes) -> tuple[Mask, Column, Column]:
        """Which rows of bytes start a sound record, and the row count and size of each."""
        fixed = len(self.header) - (0 if self.dtype else _COMPRESSED_FIELDS.itemsize)
        sound: Mask = np.ascontiguousarray(data[:, :fixed]).view(f"V{fixed}")[:, 0] == np.void(self.header[:fixed])
        rest = np.ascontiguousarray(data[:, fixed:])
        if self.dtype is None:
            fields = rest.view(_COMPRESSED_FIELDS)[:, 0]
            rows = fields["rows"].astype(np.int64)
            sound &= (rows > 0) & (fields["cols"] == self.dim)
            sound &= np.abs(fields["low"]) + np.abs(fields["spread"]) < FLOAT_MAX
            base, per_row = self.compressed_sizes()
            return sound, rows, len(self.header) + base + rows * per_row
        if rest.size:
            values = rest.view(self.dtype)
            sound &= np.isfinite(np.einsum("ij,ij->i", values, values))
            if not values[:, :: self.dim].all():
                sound &= np.all(values.reshape(len(data), self.rows, self.dim).any(axis=2), axis=1)
        return sound, np.full(len(data), self.rows), np.full(len(data), self.plain_size())


def follow(source: Source, offset: int, mould: Mould, limit: int) -> Run | None:
    """Up to about `limit` sound records from this offset of an archive, where a key starts."""
    if mould.dtype:
        keys, starts, data = _adjacent_plain(source, offset, mould, limit)
    elif isinstance(source, FileSource):
        keys, starts, data = _adjacent_compressed(source, offset, mould, limit)
    else:
        return None
    if not keys:
        return None
    sound, rows, sizes = mould.screen(data)
    if isinstance(source, FileSource):
        sound &= starts + sizes < source.size  # the last record is where a cut or zeros show
    count = len(keys) if sound.all() else int(sound.argmin())
    return Run(keys[:count], starts[:count], rows[:count], int((starts + sizes)[count - 1])) if count else None


def screen_entries(
    keys: list[bytes], files: list[FileSource], which: Column, offsets: Column, mould: Mould
) -> tuple[Mask, Column]:
    """Which scp entries point just past their own key, at a sound record; and their row counts."""
    before = np.fromiter(map(len, keys), np.int64, len(keys)) + 1
    file_sizes = np.array([file.size for file in files])[which]
    descriptors = np.array([file.fd for file in files])[which].tolist()
    starts = np.clip(offsets - before, 0, file_sizes)
    reads = map(os.pread, descriptors, (before + mould.width).tolist(), starts.tolist())
    pieces = list(map(bytes.removeprefix, reads, keys))
    whole = np.fromiter(map(len, pieces), np.int64, len(keys)) == 1 + mould.width
    if not whole.all():
        pieces = [
            piece if good else blank
            for piece, good, blank in zip(pieces, whole.tolist(), repeat(bytes(1 + mould.width)))
        ]
    data = np.frombuffer(b"".join(pieces), np.uint8).reshape(len(keys), -1)
    sound, rows, sizes = mould.screen(data[:, 1:])
    return sound & (data[:, 0] == ord(" ")) & (starts + before == offsets) & (sizes < file_sizes - offsets), rows


def _adjacent_plain(source: Source, offset: int, mould: Mould, limit: int) -> tuple[list[bytes], Column, Bytes]:
    size = mould.plain_size()
    data = source.read(offset, limit * mould.stride())
    # The second branch swallows the rest at the first misfit, so the matches have no gaps.
    pattern = rb"(%b) %b.{%d}|.+" % (KEY, re.escape(mould.header), size - len(mould.header))
    keys = re.findall(pattern, data, re.DOTALL)
    if keys and not keys[-1]:
        keys.pop()
    starts = np.cumsum(np.fromiter(map(len, keys), np.int64, len(keys)) + (1 + size)) - size
    windows = np.ndarray((max(len(data) - mould.width + 1, 0), mould.width), np.uint8, data, strides=(1, 1))
    return keys, starts + offset, windows[starts]


def _adjacent_compressed(
    source: FileSource, offset: int, mould: Mould, limit: int
) -> tuple[list[bytes], Column, Bytes]:
    token, cols = re.escape(mould.header[:-16]), re.escape(mould.header[-4:])
    match = re.compile(rb"(%b) (%b.{8}(.{4})%b)" % (KEY, token, cols), re.DOTALL).match
    base, per_row = mould.compressed_sizes()
    keys, ends, headers = [], [], []
    for _ in range(limit):
        found = match(os.pread(source.fd, _KEY_AND_HEADER, offset))
        if not found:
            break
        key, header, rows = found.groups()
        offset += found.end()
        keys.append(key)
        headers.append(header)
        ends.append(offset)
        offset += base + per_row * int.from_bytes(rows, "little")
    data = np.frombuffer(b"".join(headers), np.uint8).reshape(-1, mould.width)
    return keys, np.array(ends, np.int64) - mould.width, data

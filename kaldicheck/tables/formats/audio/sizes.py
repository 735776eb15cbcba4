"""Where an uncompressed file says that its samples are. libsndfile takes what is there, and does not tell of a cut."""

import re
from collections.abc import Callable
from typing import Literal, NamedTuple

from kaldicheck.tables.formats.audio.file import AudioFile, cut_in_header

_MAX_CHUNKS = 1000
_SPHERE_FIELD = re.compile(rb"^(sample_count|channel_count|sample_n_bytes) -\w+ (\d{1,18})\s", re.MULTILINE)


class DataSpan(NamedTuple):
    start: int
    size: int | None  # None: written to a pipe, so the samples run to the end of the file


def declared_data(file: AudioFile, name: str) -> DataSpan | None:
    """None for a format that declares no size, or a header that makes no sense. Raises BadAudio if that is cut."""
    return _READERS[name](file) if name in _READERS else None


def is_placeholder(size: int) -> bool:
    """A writer that cannot seek puts about the largest signed or unsigned number, less a header or a block."""
    return size == 0 or 0x7F000000 <= size <= 0x80001000 or size >= 0xFFFF0000


def _number(file: AudioFile, offset: int, width: int, order: Literal["little", "big"]) -> int:
    data = file.read(offset, width)
    if len(data) < width:
        raise cut_in_header()
    return int.from_bytes(data, order)


def _short_chunk(file: AudioFile, wanted: bytes, order: Literal["little", "big"]) -> DataSpan | None:
    offset = 12
    for _ in range(_MAX_CHUNKS):
        size, tag = _number(file, offset + 4, 4, order), file.read(offset, 4)
        if tag == wanted:
            return DataSpan(offset + 8, None if is_placeholder(size) else size)
        if not re.fullmatch(rb"[ -~]{4}", tag):
            break
        offset += 8 + size
        offset += size % 2 and file.read(offset, 1) == b"\0"  # not every writer pads
    return None


def _wav(file: AudioFile) -> DataSpan | None:
    return _short_chunk(file, b"data", "big" if file.read(0, 4) == b"RIFX" else "little")


def _rf64(file: AudioFile) -> DataSpan | None:
    span = _wav(file)
    return span and DataSpan(span.start, _number(file, 28, 8, "little") or None)


def _wave64(file: AudioFile) -> DataSpan:
    whole = _number(file, 16, 8, "little")
    return DataSpan(0, whole if 0 < whole < 1 << 62 else None)


def _caf(file: AudioFile) -> DataSpan | None:
    offset = 8
    for _ in range(_MAX_CHUNKS):
        size = _number(file, offset + 4, 8, "big")
        if file.read(offset, 4) == b"data":
            return DataSpan(offset + 12, size if size < 1 << 62 else None)
        offset += 12 + size
    return None


def _au(file: AudioFile) -> DataSpan:
    size = _number(file, 8, 4, "big")
    return DataSpan(_number(file, 4, 4, "big"), None if is_placeholder(size) else size)


def _sphere(file: AudioFile) -> DataSpan | None:
    if file.size < 1024:
        raise cut_in_header()
    header = file.read(0, 4096).partition(b"end_head")[0]
    fields, start = {name: int(value) for name, value in _SPHERE_FIELD.findall(header)}, header[8:16].strip()
    if len(fields) < 3 or not start.isdigit() or b"embedded-" in header:  # compressed, as with shorten
        return None
    return DataSpan(int(start), fields[b"sample_count"] * fields[b"channel_count"] * fields[b"sample_n_bytes"] or None)


_READERS: dict[str, Callable[[AudioFile], DataSpan | None]] = {
    "wav": _wav,
    "RF64": _rf64,
    "Wave64": _wave64,
    "AIFF": lambda file: _short_chunk(file, b"SSND", "big"),
    "CAF": _caf,
    "Sun AU": _au,
    "NIST SPHERE": _sphere,
}

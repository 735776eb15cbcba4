"""Wav headers, judged as Kaldi's reader judges them: 16-bit PCM in RIFF or RIFX, and nothing else."""

import struct
from dataclasses import dataclass
from typing import Any

from kaldicheck.tables.formats.audio.file import BadAudio, OtherEncoding, ReadAt, audio_format, cut_in_header

_PCM, _EXTENSIBLE = 1, 0xFFFE
_PCM_GUID = (0x00000001, 0x00100000, 0xAA000080, 0x719B3800)
_ENCODINGS = {2: "ADPCM", 3: "floating-point", 6: "A-law", 7: "mu-law", 17: "ADPCM", 49: "GSM", 85: "MP3"}
_UNKNOWN_SIZES = (0, 0xFFFFFFFF)
_SOX_UNKNOWN_SIZE = 0x7FFFF000
_MAX_CHUNKS = 1000


@dataclass(frozen=True, slots=True)
class Wav:
    """A header. Sizes count from its first byte."""

    rate: int
    channels: int
    data_start: int
    data_end: int | None  # None: written to a pipe, so the samples run to the end of the stream

    def samples(self, size: int) -> int:
        """How many samples of each channel Kaldi gets from a file of this size. It refuses a file with none."""
        end = size if self.data_end is None else min(size, self.data_end)
        return max(end - self.data_start, 0) // (2 * self.channels)


def read_wav(read: ReadAt) -> Wav:
    """The header that `read` gives, such as `lambda offset, size: os.pread(fd, size, offset)`. Raises BadAudio."""
    head = read(0, 12)
    if not head:
        raise BadAudio("is empty", cut=True)
    if not (b"RIFF".startswith(head[:4]) or head.startswith(b"RIFX")):
        name = audio_format(read(0, 40))
        raise OtherEncoding(f"is {name} audio, not wav") if name else BadAudio("is not a wav file")
    order = ">" if head.startswith(b"RIFX") else "<"
    riff_size, form = _unpack(read, 4, order + "I4s")
    if form != b"WAVE":
        raise BadAudio("is a RIFF file, but not wav")
    format_start, format_size = _find_chunk(read, 12, order, b"fmt ")
    rate, channels = _read_format(read, format_start, format_size, order)
    data_start, data_size = _find_chunk(read, format_start + format_size, order, b"data")
    streamed = riff_size in _UNKNOWN_SIZES or data_size in (*_UNKNOWN_SIZES, _SOX_UNKNOWN_SIZE)
    return Wav(rate, channels, data_start, None if streamed else data_start + data_size - data_size % (2 * channels))


def _find_chunk(read: ReadAt, offset: int, order: str, wanted: bytes) -> tuple[int, int]:
    for _ in range(_MAX_CHUNKS):
        tag, size = _unpack(read, offset, order + "4sI")
        if tag == wanted:
            return offset + 8, size
        if size % 2 and read(offset + 8 + size, 5) == b"\0" + wanted:
            raise OtherEncoding("has a padded chunk of odd size in its header")
        offset += 8 + size
    raise BadAudio(f"has no {wanted.decode().strip()!r} chunk")


def _read_format(read: ReadAt, start: int, size: int, order: str) -> tuple[int, int]:
    encoding, channels, rate, byte_rate, block, bits = _unpack(read, start, order + "HHIIHH")
    if size < (40 if encoding == _EXTENSIBLE else 16):
        raise BadAudio("has a format chunk that is too short")
    if encoding == _EXTENSIBLE:
        extra, *guid = _unpack(read, start + 16, order + "H6x4I")
        if extra < 22 or guid[1:] != list(_PCM_GUID[1:]):
            raise OtherEncoding("has an extensible format that is not PCM")
        encoding = guid[0]
    if encoding != _PCM:
        raise OtherEncoding(f"holds {_ENCODINGS.get(encoding, f'format {encoding}')} samples, not 16-bit PCM")
    if bits != 16:
        raise OtherEncoding(f"holds {bits}-bit samples, not 16-bit PCM")
    if not channels or not rate:
        raise BadAudio("declares a sample rate of 0" if channels else "declares no channels")
    if block != 2 * channels or byte_rate != rate * block:
        raise BadAudio(f"declares {byte_rate} bytes a second in blocks of {block}, which does not fit {rate} Hz")
    return rate, channels


def _unpack(read: ReadAt, offset: int, layout: str) -> tuple[Any, ...]:
    size = struct.calcsize(layout)
    data = read(offset, size)
    if len(data) < size:
        raise cut_in_header()
    return struct.unpack(layout, data)

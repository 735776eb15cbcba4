"""Wav and HTK records, and what kaldiio adds to Kaldi's formats: NPY, AUDIO, FLAC and PKL."""

import contextlib
import io
import math
import re
import struct

from kaldicheck import codes
from kaldicheck.tables.formats.binary import MAX_COLUMNS
from kaldicheck.tables.formats.records import NONE, Damage, Flaw, Floats, Record, corrupt, cut, require
from kaldicheck.tables.formats.wav import BadWav, read_wav
from kaldicheck.tables.source import CHUNK, Source

MAX_PICKLE_BYTES = 16 * CHUNK

_HTK_SECOND = 10**7
_HTK_KINDS = (1, 2, 3, 4, 6, 7, 8, 9, 11, 12)  # those that Kaldi reads
_HTK_COMPRESSED_OR_QUANTIZED = 0o42000
_NPY_HEADER = re.compile(
    rb"\{'descr': (.+), 'fortran_order': (True|False), 'shape': \(((?:\d{1,18},? ?){0,32})\),? ?\}"
)
_NPY_NUMBERS = re.compile(rb"'([<>|=](?:f[248]|[iub][1248]))'")
_NOT_LOADED = Flaw(
    codes.UNCHECKED, "is a Python pickle, which can run any code when loaded, so it was not", "warning", "pickle"
)


def read_wav_record(source: Source, start: int) -> Record:
    try:
        wav = read_wav(lambda offset, size: source.read(start + offset, size))
    except BadWav as error:
        raise (cut("inside its header") if error.cut else Damage(codes.BAD_AUDIO, str(error))) from None
    if wav.data_end is not None:
        require(source, start, start + wav.data_end)
    end = source.extent() if wav.data_end is None else start + wav.data_end
    if not (samples := wav.samples(end - start)):
        raise Damage(codes.BAD_AUDIO, "holds no samples, which Kaldi refuses", end=end)
    return Record(("wav", "audio"), end, samples)


def read_htk(start: int, head: bytes) -> Record | None:
    """HTK has no mark, so this goes by whether the header makes sense. The values and the end are the caller's."""
    if len(head) < 12:
        return None
    frames, period, frame_bytes, kind = struct.unpack_from(">iihH", head)
    if frames < 0 or not 0 < period <= _HTK_SECOND or frame_bytes <= 0 or frame_bytes % 4:
        return None
    if kind & 0o77 not in _HTK_KINDS or kind & _HTK_COMPRESSED_OR_QUANTIZED:
        return None
    floats = Floats("HTK", b"", start + 12, ">f4")
    return Record(("htk",), floats.start + frames * frame_bytes, frames, frame_bytes // 4, floats)


def read_flac(source: Source, head: bytes) -> Record:
    """kaldiio takes everything up to the end of the file."""
    return Record(("audio",), source.extent(), _flac_samples(head))


def read_audio(source: Source, start: int, head: bytes) -> Record:
    begin, end = _framed(start, head, len(b"AUDIO"))
    samples = _flac_samples(source.read(begin, 26))
    with contextlib.suppress(BadWav):  # soundfile reads much that Kaldi does not
        samples = read_wav(lambda offset, size: source.read(begin + offset, size)).samples(end - begin)
    require(source, start, end)
    return Record(("audio",), end, samples)


def read_npy(source: Source, start: int, head: bytes) -> Record:
    """Like `read_binary`, this leaves the values and the end of a float array to the caller."""
    begin, end = _framed(start, head, len(b"NPY"))
    data = source.read(begin, min(end - begin, 4096))
    if len(data) < min(end - begin, 4096):
        require(source, start, end)
    header = _NPY_HEADER.search(data) if data.startswith(b"\x93NUMPY") else None
    if not header:
        raise corrupt("has a damaged NPY header")
    numbers = _NPY_NUMBERS.fullmatch(header[1])
    if not numbers:
        require(source, start, end)
        return Record(("array",), end, flaws=(_NOT_LOADED,) if b"|O" in header[1] else ())
    dtype, shape = numbers[1].decode(), [int(size) for size in re.findall(rb"\d+", header[3])]
    values = begin + header.start() + int.from_bytes(data[8 : header.start()][:4], "little")
    if values + math.prod(shape) * int(dtype[2]) != end:
        raise corrupt(f"is an NPY array of shape {tuple(shape)}, which does not fit its {end - begin:,} bytes")
    floats = Floats("NPY-F" if header[2] == b"True" else "NPY", b"", values, dtype) if dtype[1] == "f" else None
    if not floats:
        require(source, start, end)
    if len(shape) == 2 and shape[1] <= MAX_COLUMNS:
        return Record(("matrix", "array"), end, shape[0], shape[1], floats)
    if len(shape) == 1 and floats:
        return Record(("vector", "array"), end, min(shape[0], 1), shape[0], floats)
    if len(shape) == 1:
        return Record(("int_vector", "array"), end, shape[0])
    return Record(("array",), end, shape[0] if shape else NONE, floats=floats)


def read_pickle(source: Source, start: int) -> Record:
    """A pickle has no length, so its opcodes are listed, never run, to find its end."""
    import pickletools

    for size in (1 << 16, CHUNK, MAX_PICKLE_BYTES):
        data = source.read(start + 3, size)
        file = io.BytesIO(data)
        try:
            for _ in pickletools.genops(file):
                pass
        except (ValueError, OverflowError, Warning):
            if file.tell() < len(data):
                raise corrupt("is a damaged Python pickle") from None
            if len(data) < size:
                raise cut("inside a Python pickle") from None
        else:
            return Record(("pickle",), start + 3 + file.tell(), flaws=(_NOT_LOADED,))
    problem = f"is a Python pickle of over {MAX_PICKLE_BYTES >> 20} MiB; nothing after it in the file was checked"
    return Record(("pickle",), source.extent(), flaws=(Flaw(codes.UNCHECKED, problem, "warning", "long pickle"),))


def _framed(start: int, head: bytes, at: int) -> tuple[int, int]:
    """The span of a file image that follows its length, which follows the length of that length."""
    begin = at + 1 + head[at]
    if len(head) < begin:
        raise cut("inside its header")
    return start + begin, start + begin + int.from_bytes(head[at + 1 : begin], "little")


def _flac_samples(head: bytes) -> int:
    known = head.startswith(b"fLaC") and len(head) >= 26
    return (int.from_bytes(head[21:26], "big") & (1 << 36) - 1 or NONE) if known else NONE

"""Whether an MP3 file is whole, and its length where no Xing header gives it: libsndfile only guesses then."""

import re
from functools import lru_cache
from typing import NamedTuple

from kaldicheck.files.limits import MAX_RECORD_BYTES
from kaldicheck.tables.formats.audio.file import AudioFile, BadAudio
from kaldicheck.units import size_text

# Decoders differ in how much they trim of the encoder's delay and padding, and in whether the Xing frame counts.
LENGTH_SLACK = 3 * 1152

_BLOCK = 1 << 18
_LONGEST_FRAME = 2900
_SEARCHED, _FRAMES_IN_A_ROW = 1 << 16, 6
_RATES = (44100, 48000, 32000)  # of MPEG-1; MPEG-2 halves them, and 2.5 halves them again
_KILOBITS_LAYER_2 = (32, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 384)
_KILOBITS_LAYER_3 = (32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320)
_KILOBITS_LOW_RATES = (8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160)
_XING = re.compile(rb".{13,38}?(?:Xing|Info)\0\0\0([\x01\x03\x05\x07\x09\x0b\x0d\x0f])(.{4})(.{4})", re.DOTALL)
_XING_HAS_BYTES = 2


class _Frame(NamedTuple):
    size: int
    samples: int


def first_frame(file: AudioFile) -> int | None:
    """Where several frames in a row start. Decoders pass over padding, and what a recorded stream starts with."""
    data = file.read(0, _SEARCHED + _FRAMES_IN_A_ROW * _LONGEST_FRAME)
    for sync in re.finditer(rb"\xff(?=[\xe2-\xfd])", data[:_SEARCHED]):
        start = at = sync.start()
        for _ in range(_FRAMES_IN_A_ROW):
            if not (data.startswith(data[start : start + 2], at) and (frame := _frame(data[at : at + 3]))):
                break
            at += frame.size
        else:
            return start
    return None


def counted_samples(file: AudioFile) -> int | None:
    """The samples in its frames; None if a header gives them, or there is no telling. Raises BadAudio if it is cut."""
    head = file.read(0, 64)
    if not (first := _frame(head[:3])):
        return None
    declared = size = 0
    if xing := _XING.match(head):
        declared = int.from_bytes(xing[2], "big")
        size = int.from_bytes(xing[3], "big") if xing[1][0] & _XING_HAS_BYTES else 0
        if declared and size == file.size and any(file.read(size - 64, 64)):
            return None
    frames, ends_inside = _count_frames(file, head[:2])
    # Encoders differ in whether the Xing frame counts itself, so the bytes decide about the last frame.
    if frames < declared or (frames == declared and file.size < size):
        raise BadAudio(f"holds {max(frames - 1, 0):,} of the {declared:,} MP3 frames that it declares", cut=True)
    if ends_inside:
        raise BadAudio("ends inside an MP3 frame", cut=True)
    return None if declared and frames <= declared + 1 else frames * first.samples


def _count_frames(file: AudioFile, sync: bytes) -> tuple[int, bool]:
    """The whole frames, and whether the file ends inside one more. Tags and other stray bytes are passed over."""
    frames = offset = 0
    in_step = True
    while data := file.read(offset, _BLOCK + 2 * _LONGEST_FRAME):
        at, is_last = 0, offset + len(data) >= file.size
        while at < (len(data) if is_last else min(_BLOCK, len(data))):
            frame = _frame(data[at : at + 3])
            if frame and (in_step or data.startswith(sync, at + frame.size)):
                if at + frame.size > len(data):
                    return frames, True
                frames, at, in_step = frames + 1, at + frame.size, True
            elif in_step and sync.startswith(data[at:]):
                return frames, True
            else:
                found = data.find(sync, at + 1)
                at, in_step = found if found >= 0 else len(data), False
        offset += at
        if offset > MAX_RECORD_BYTES:
            raise BadAudio(f"has more than the limit of {size_text(MAX_RECORD_BYTES)} for a recording")
    return frames, False


@lru_cache(maxsize=512)
def _frame(header: bytes) -> _Frame | None:
    """By its first three bytes. Layer I and free bit rates are not known."""
    if len(header) < 3 or header[0] != 0xFF or header[1] < 0xE0:
        return None
    version, layer = header[1] >> 3 & 3, 4 - (header[1] >> 1 & 3)
    bit_rate, rate, padding = header[2] >> 4, header[2] >> 2 & 3, header[2] >> 1 & 1
    if version == 1 or layer not in (2, 3) or bit_rate in (0, 15) or rate == 3:
        return None
    halvings = {3: 0, 2: 1, 0: 2}[version]
    kilobits = _KILOBITS_LOW_RATES if halvings else _KILOBITS_LAYER_3 if layer == 3 else _KILOBITS_LAYER_2
    samples = 576 if halvings and layer == 3 else 1152
    return _Frame(samples * 125 * kilobits[bit_rate - 1] // (_RATES[rate] >> halvings) + padding, samples)

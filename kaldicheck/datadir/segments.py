"""Segments, by the rules of extract-segments or of another toolkit's loader."""

import math
from collections.abc import MutableSequence, Sequence
from dataclasses import dataclass

from kaldicheck import codes
from kaldicheck.datadir.faults import Fault, FileFaults, quoted
from kaldicheck.datadir.keyed import KeyedFile
from kaldicheck.datadir.matching import USABLE
from kaldicheck.datadir.toolkits import KALDI, Toolkit

# The defaults of extract-segments and of Kaldi's feature programs, in seconds.
MAX_OVERSHOOT = KALDI.max_overshoot or 0.0
FRAME_LENGTH = 0.025
_MIN_LENGTH = 0.1
TO_THE_END = -1.0
_ROUNDING = 0.0101  # times are commonly written with two decimals


def _segment_fault(what: str, advice: str | None = None) -> Fault:
    return Fault(codes.BAD_SEGMENT, what, advice, noun="segment")


BACKWARDS = Fault(
    codes.MALFORMED_LINE, "a segment that starts before 0, or does not end after its start", noun="segment"
)
_NO_FRAME = Fault(codes.BAD_SEGMENT, "a segment too short for one frame of 25 ms", noun="segment", scope="kaldi")
_SHORT = Fault(
    codes.BAD_SEGMENT,
    "a segment under 0.1 s, which extract-segments skips by default",
    None,
    "warning",
    "segment",
    scope="kaldi",
)
_OPEN_END = Fault(codes.MALFORMED_LINE, f"-1 as the end of a segment: {USABLE}", severity="note", scope="scripts")
_HAS_CHANNEL = Fault(codes.MALFORMED_LINE, f"a fifth field, the channel: {USABLE}", severity="note")
_FIFTH_FIELD = Fault(codes.MALFORMED_LINE, "a fifth field, which only Kaldi takes for a channel")
_BAD_CHANNEL = Fault(codes.MALFORMED_LINE, "a fifth field that is not a channel number (0, 1, ...)")
_NO_SUCH_CHANNEL = _segment_fault("a channel that the recording does not have (the first is 0)")
_WHICH_CHANNEL = Fault(
    codes.BAD_SEGMENT,
    "no channel given for a recording with several, which is fatal to extract-segments",
    "pick one in wav.scp, as in 'sox FILE -t wav - remix 1 |'",
    noun="segment",
    scope="kaldi",
)


@dataclass
class Segments:
    """Times that were reported as unusable are NaN."""

    file: KeyedFile
    starts: Sequence[float]
    ends: MutableSequence[float]
    toolkit: Toolkit

    @property
    def recordings(self) -> list[bytes]:
        return self.file.columns[0]

    @property
    def channels(self) -> list[bytes]:
        return self.file.columns[1]

    def durations(self, lengths: dict[bytes, float]) -> list[float]:
        """The seconds that would be cut, given those of the recordings that are known."""
        if not lengths:
            return [end - start if end > 0 else math.nan for start, end in zip(self.starts, self.ends, strict=True)]
        durations, overshoot = [], MAX_OVERSHOOT if self.toolkit is KALDI else math.inf
        for recording, start, end in zip(self.recordings, self.starts, self.ends, strict=True):
            length = lengths.get(recording, math.nan)
            if end == TO_THE_END or end > length:
                end = length if start < length and end <= length + overshoot else math.nan
            durations.append(end - start)
        return durations


def read_segments(file: KeyedFile, toolkit: Toolkit, faults: FileFaults) -> Segments:
    segments = Segments(file, file.numbers[0], file.numbers[1], toolkit)
    open_ended = []
    for index, (start, end) in enumerate(zip(segments.starts, segments.ends, strict=True)):
        if start >= 0 and end - start >= _MIN_LENGTH:
            continue
        if start >= 0 and end == TO_THE_END and toolkit.open_ends:
            open_ended.append(file.lines[index])
        elif fault := BACKWARDS if start < 0 or end <= start else _length_fault(end - start):
            faults.add(fault, file.path, file.keys[index], file.lines[index], f"from {start:.10g} to {end:.10g} s")
            if fault is BACKWARDS:
                segments.ends[index] = math.nan
    faults.add_lines(_OPEN_END, file.path, open_ended)
    if any(segments.channels):
        with_channel = []
        for key, line, channel in file.rows(segments.channels):
            if channel and toolkit is not KALDI:
                faults.add(_FIFTH_FIELD, file.path, key, line, quoted(channel))
            elif _is_channel(channel):
                with_channel.append(line)
            elif channel:
                faults.add(_BAD_CHANNEL, file.path, key, line, quoted(channel))
        faults.add_lines(_HAS_CHANNEL, file.path, with_channel)
    return segments


def _is_channel(field: bytes) -> bool:
    return field.isdigit() and len(field) < 10


def _length_fault(seconds: float) -> Fault | None:
    seconds = round(seconds, 6)  # 0.3 - 0.2 is a little under 0.1
    return _NO_FRAME if seconds < FRAME_LENGTH else _SHORT if seconds < _MIN_LENGTH else None


class RecordingBounds:
    """Whether a segment lies in its recording. `source` says where the recording's length comes from."""

    def __init__(self, toolkit: Toolkit, source: str, max_overshoot: float | None) -> None:
        reader = "extract-segments" if toolkit is KALDI else toolkit.title
        self._max_overshoot = math.inf if max_overshoot is None else max_overshoot
        self.rounding = min(_ROUNDING, self._max_overshoot)
        advice = "check that the times are seconds, and that they were made for this audio"
        skips = ", which extract-segments skips" if toolkit is KALDI else ""
        self._outside = _segment_fault(f"a segment outside its recording (by {source}){skips}", advice)
        what = f"a segment that ends up to 0.5 s after its recording (by {source}), which {reader} lets pass"
        self._clipped = Fault(codes.BAD_SEGMENT, what, severity="note", noun="segment")
        what = f"a segment that ends over 0.5 s after its recording (by {source}): {reader} loads only a part of it"
        self._shortened = _segment_fault(what, advice)

    def fault(self, start: float, end: float, length: float) -> Fault | None:
        if math.isnan(end + length) or (0 < end <= length + self.rounding):
            return None
        if start >= length or end > length + self._max_overshoot:
            return self._outside
        return self._shortened if end > length + MAX_OVERSHOOT else self._clipped if end > length else None


def describe_segment(start: float, end: float, recording: bytes, length: float) -> str:
    return f"from {start:.10g} to {end:.10g} s of {quoted(recording)}, which lasts {length:.2f} s"


def check_inside_recordings(segments: Segments, lengths: dict[bytes, float], source: str, faults: FileFaults) -> None:
    """`source` says where these lengths of the recordings come from."""
    file, toolkit = segments.file, segments.toolkit
    bounds = RecordingBounds(toolkit, source, toolkit.max_overshoot)
    times = zip(segments.recordings, segments.starts, segments.ends, strict=True)
    for index, (recording, start, end) in enumerate(times):
        length = lengths.get(recording)
        if length is None or math.isnan(end) or 0 < end <= length + bounds.rounding:
            continue
        fault = bounds.fault(start, end, length)
        if toolkit is KALDI and not (fault and fault.severity == "error"):
            fault = _length_fault(length - start) or fault
        if fault:
            detail = describe_segment(start, end, recording, length)
            faults.add(fault, file.path, file.keys[index], file.lines[index], detail)


def check_channels(segments: Segments, channel_counts: dict[bytes, int], faults: FileFaults) -> None:
    file = segments.file
    for (key, line, recording), channel in zip(file.rows(segments.recordings), segments.channels, strict=True):
        count = channel_counts.get(recording)
        if count and not channel and count > 1:
            faults.add(_WHICH_CHANNEL, file.path, key, line, f"{quoted(recording)} has {count}")
        elif count and _is_channel(channel) and int(channel) >= count:
            faults.add(_NO_SUCH_CHANNEL, file.path, key, line, f"{int(channel)}, but {quoted(recording)} has {count}")

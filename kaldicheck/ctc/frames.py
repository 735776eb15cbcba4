"""How many frames a model gets for each utterance of a data directory."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from kaldicheck.ctc.subsampling import Subsampler
from kaldicheck.datadir.audio import read_audio
from kaldicheck.datadir.directory import USUAL_FRAME_SHIFT, DataDirectory
from kaldicheck.datadir.faults import FileFaults
from kaldicheck.findings import CannotCheck


@dataclass
class FrameCounts:
    counts: Sequence[float]  # NaN where unknown
    source: str  # in words
    from_durations: bool = False


def count_frames(
    directory: DataDirectory,
    keys: list[bytes],
    front_end: Subsampler,
    frame_shift: float | None,
    from_durations: bool,
    faults: FileFaults,
) -> FrameCounts:
    """From utt2num_frames, else the features, else durations."""
    if not (from_durations or front_end.sample_rate):
        if file := directory.read("utt2num_frames", faults):
            return FrameCounts(file.lookup(directory.numbers("utt2num_frames"), keys), "utt2num_frames")
        if file := directory.read("feats.scp", faults):
            from kaldicheck.datadir.features import feature_lengths  # loads numpy

            return FrameCounts(file.lookup(feature_lengths(file, faults), keys), "feats.scp")
    seconds, source = _durations(directory, keys, faults)
    if front_end.sample_rate:
        shift, how = 1 / front_end.sample_rate, f"as samples at {front_end.sample_rate} Hz"
    else:
        directory.read_frame_shift(faults)
        stated = frame_shift or directory.frame_shift
        shift = stated or USUAL_FRAME_SHIFT
        how = f"at {shift:g} s a frame" + ("" if stated else " (assumed; see --frame-shift)")
    # Without the small addend, 0.29 / 0.01 would round down to 28.
    return FrameCounts([(duration / shift + 1e-6) // 1 for duration in seconds], f"{source} {how}", from_durations=True)


def _durations(directory: DataDirectory, keys: list[bytes], faults: FileFaults) -> tuple[Sequence[float], str]:
    if file := directory.read("utt2dur", faults):
        return file.lookup(directory.numbers("utt2dur"), keys), "utt2dur"
    if (file := directory.read("segments", faults)) and (segments := directory.segments):
        lengths = _audio_lengths(directory, faults) if any(end < 0 for end in segments.ends) else {}
        return file.lookup(segments.durations(lengths), keys), "segments"
    if not directory.has("segments") and (lengths := _audio_lengths(directory, faults)):
        return [lengths.get(key, math.nan) for key in keys], "the audio"
    raise CannotCheck(
        f"cannot tell how long the utterances of {directory.path} are; utils/data/get_utt2dur.sh makes utt2dur"
    )


def _audio_lengths(directory: DataDirectory, faults: FileFaults) -> dict[bytes, float]:
    scp = directory.read("wav.scp", faults)
    return read_audio(scp, faults).lengths() if scp else {}

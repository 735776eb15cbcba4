"""The audio behind wav.scp: every recording, on several threads, and whether they are alike."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import chain

from kaldicheck import codes
from kaldicheck.datadir.commands import AudioCommandRunner
from kaldicheck.datadir.faults import Fault, FileFaults
from kaldicheck.datadir.keyed import KeyedFile
from kaldicheck.datadir.recording import Outcome, RecordingOpener
from kaldicheck.datadir.toolkits import KALDI, Toolkit
from kaldicheck.tables.formats.audio.examine import Audio

_MOST_JOBS = 8
_FILES_A_TASK = 256
_TASKS_AT_ONCE = 1024
_PLAUSIBLE_RATES = range(4000, 384001)


@dataclass
class CheckedAudio:
    recordings: dict[bytes, Audio] = field(default_factory=dict)  # the recordings without an error
    unchecked: int = 0

    def lengths(self) -> dict[bytes, float]:
        return {key: recording.seconds for key, recording in self.recordings.items()}


def read_audio(
    scp: KeyedFile,
    faults: FileFaults,
    *,
    toolkit: Toolkit = KALDI,
    decode: bool = False,
    jobs: int | None = None,
    runner: AudioCommandRunner | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> CheckedAudio:
    """Commands are run only with a `runner`. `decode` reads all of what is not 16-bit wav, not only its ends."""
    audio = CheckedAudio()
    outcomes = examine_audio(scp.values, toolkit, decode=decode, jobs=jobs, runner=runner)
    for done, ((key, line, value), outcome) in enumerate(zip(scp.rows(scp.values), outcomes, strict=True), 1):
        if outcome.case:
            faults.add(outcome.case.fault, scp.path, key, line, outcome.case.detail)
        if outcome.audio:
            audio.recordings[key] = outcome.audio
        elif value and not outcome.case:
            audio.unchecked += 1
        if progress:
            progress(done, len(scp.keys))
    return audio


def examine_audio(
    values: Sequence[bytes],
    toolkit: Toolkit,
    *,
    decode: bool = False,
    jobs: int | None = None,
    runner: AudioCommandRunner | None = None,
) -> Iterator[Outcome]:
    """One outcome for each value, in order."""
    opener = RecordingOpener(toolkit, runner, decode)
    size = 1 if decode or (runner and any(value.endswith(b"|") for value in values)) else _FILES_A_TASK

    def task(start: int) -> list[Outcome]:
        return [opener.open(os.fsdecode(value)) for value in values[start : start + size]]

    starts = range(0, len(values), size)
    pool = ThreadPoolExecutor(jobs or min(os.cpu_count() or 1, _MOST_JOBS))
    try:
        for first in range(0, len(starts), _TASKS_AT_ONCE):  # `map` would queue every task at once
            yield from chain.from_iterable(pool.map(task, starts[first : first + _TASKS_AT_ONCE]))
    finally:
        if runner:
            runner.stop()
        pool.shutdown(cancel_futures=True)


def check_uniform(
    scp: KeyedFile, audio: CheckedAudio, faults: FileFaults, *, picks_channels: bool, toolkit: Toolkit = KALDI
) -> None:
    """Odd sample rates and channel counts. They can be meant, so these are warnings."""
    if not audio.recordings:
        return
    [(rate, _)] = Counter(recording.rate for recording in audio.recordings.values()).most_common(1)
    what = f"a sample rate other than the {rate} Hz of most; "
    if toolkit is KALDI:
        what += "Kaldi's feature programs skip what is not at their rate"
        advice = f"resample it in wav.scp to the rate of the features, as in 'sox FILE -t wav -r {rate} - |'"
    else:
        what += f"{toolkit.title} does not resample as it loads"
        advice = f"resample it, as in 'sox OLD -r {rate} NEW'"
    other_rate = Fault(codes.BAD_AUDIO, what, advice, "warning", "recording")
    unlikely_rate = Fault(codes.BAD_AUDIO, "a sample rate that speech is not recorded at", None, "warning", "recording")
    what = "several channels, of which Kaldi's feature programs take only the first unless given --channel"
    several = Fault(codes.BAD_AUDIO, what, None, "warning", "recording")
    for key, line in zip(scp.keys, scp.lines, strict=True):
        if not (recording := audio.recordings.get(key)):
            continue
        if recording.rate not in _PLAUSIBLE_RATES:
            faults.add(unlikely_rate, scp.path, key, line, f"{recording.rate} Hz")
        elif recording.rate != rate and not toolkit.resamples:
            faults.add(other_rate, scp.path, key, line, f"{recording.rate} Hz")
        if toolkit is KALDI and not picks_channels and recording.channels > 1:
            faults.add(several, scp.path, key, line, f"{recording.channels} channels")

"""The audio behind wav.scp. Of a file only the header is read; a command's output is read to its end."""

import os
import stat
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import chain

from kaldicheck import codes
from kaldicheck.codes import Code
from kaldicheck.datadir.commands import AudioCommandRunner
from kaldicheck.datadir.faults import Fault, FileFaults, shortened
from kaldicheck.datadir.keyed import KeyedFile
from kaldicheck.datadir.segments import FRAME_LENGTH
from kaldicheck.kaldi.specifier import parse_rxfilename
from kaldicheck.tables.formats.wav import BadWav, Wav, parse_wav, read_wav

_MOST_JOBS = 8
_FILES_A_TASK = 256
_TASKS_AT_ONCE = 1024
_HEADER_BYTES = 512
_PLAUSIBLE_RATES = range(4000, 384001)
_ESTIMATE_SLACK = 0.1  # seconds: a converter that writes to a pipe has to guess the length in its header


def _audio_fault(code: Code, what: str, advice: str | None = None) -> Fault:
    return Fault(code, what, advice, noun="recording")


_MISSING = _audio_fault(codes.FILE_MISSING, "audio that is not there")
_MISSING_HERE = _audio_fault(
    codes.FILE_MISSING,
    "audio that is not there",
    "relative paths start from the working directory, as they do for Kaldi",
)
_DENIED = _audio_fault(codes.PERMISSION_DENIED, "audio that this user may not read")
_UNREADABLE = _audio_fault(
    codes.BAD_AUDIO,
    "not audio that Kaldi can read",
    "other formats need a command in wav.scp, such as 'sox FILE -t wav -b 16 -e signed - |'",
)
_CUT = _audio_fault(codes.BAD_AUDIO, "audio that is cut short", "copy or make it again")
_NO_FRAME = _audio_fault(codes.BAD_AUDIO, "audio too short for one frame of 25 ms")
_FAILED = _audio_fault(codes.BAD_AUDIO, "a command that failed")
_NOT_FOUND = _audio_fault(codes.COMMAND_NOT_FOUND, "a command that is not on PATH", "source the recipe's path.sh first")
_TIMED_OUT = _audio_fault(codes.STALLED, "a command that did not end in time", "raise --timeout if it is only slow")


@dataclass(frozen=True, slots=True)
class Recording:
    rate: int
    channels: int
    seconds: float


@dataclass
class CheckedAudio:
    recordings: dict[bytes, Recording] = field(default_factory=dict)  # the recordings without an error
    unchecked: int = 0

    def lengths(self) -> dict[bytes, float]:
        return {key: recording.seconds for key, recording in self.recordings.items()}


_RecordingOrFault = Recording | tuple[Fault, str] | None  # None: not checked


def read_audio(
    scp: KeyedFile,
    faults: FileFaults,
    *,
    jobs: int | None = None,
    runner: AudioCommandRunner | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> CheckedAudio:
    """Commands are run only with a `runner`."""
    audio = CheckedAudio()
    outcomes = _outcomes(scp.values, jobs or min(os.cpu_count() or 1, _MOST_JOBS), runner)
    for done, ((key, line, value), outcome) in enumerate(zip(scp.rows(scp.values), outcomes, strict=True), 1):
        if isinstance(outcome, Recording):
            audio.recordings[key] = outcome
        elif outcome:
            faults.add(outcome[0], scp.path, key, line, outcome[1])
        elif value:
            audio.unchecked += 1
        if progress:
            progress(done, len(scp.keys))
    return audio


def _outcomes(values: list[bytes], jobs: int, runner: AudioCommandRunner | None) -> Iterator[_RecordingOrFault]:
    size = 1 if runner and any(value.endswith(b"|") for value in values) else _FILES_A_TASK

    def task(start: int) -> list[_RecordingOrFault]:
        return [_examine(value, runner) for value in values[start : start + size]]

    starts = range(0, len(values), size)
    pool = ThreadPoolExecutor(jobs)
    try:
        for first in range(0, len(starts), _TASKS_AT_ONCE):  # `map` would queue every task at once
            yield from chain.from_iterable(pool.map(task, starts[first : first + _TASKS_AT_ONCE]))
    finally:
        if runner:
            runner.stop()
        pool.shutdown(cancel_futures=True)


def _examine(value: bytes, runner: AudioCommandRunner | None) -> _RecordingOrFault:
    name = parse_rxfilename(os.fsdecode(value))
    if name.range:
        return _UNREADABLE, f"ends in {name.range.text}, which Kaldi takes for a range, and audio cannot have one"
    if name.path is not None:
        return _examine_file(name.path, name.offset or 0)
    if name.command is not None and runner:
        return _examine_command(name.command, runner)
    return None


def _examine_file(path: str, offset: int) -> _RecordingOrFault:
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            # Reading a named pipe would take the audio away from the program that it is meant for.
            return (_UNREADABLE, f"{path} is a directory") if stat.S_ISDIR(status.st_mode) else None
        fd = os.open(path, os.O_RDONLY)
        try:
            head = os.pread(fd, _HEADER_BYTES, offset)
            wav = read_wav(lambda at, n: head[at : at + n] if at + n <= len(head) else os.pread(fd, n, offset + at))
        finally:
            os.close(fd)
    except BadWav as error:
        return _CUT if error.cut else _UNREADABLE, f"{path} {error}"
    except (FileNotFoundError, NotADirectoryError):
        link = f" is a link to {os.readlink(path)}, which is gone" if os.path.islink(path) else ""
        return _MISSING if os.path.isabs(path) else _MISSING_HERE, path + link
    except OSError as error:
        return _DENIED if isinstance(error, PermissionError) else _UNREADABLE, f"{path}: {error.strerror}"
    return _measure(wav, status.st_size - offset, path)


def _examine_command(command: str, runner: AudioCommandRunner) -> _RecordingOrFault:
    result = runner.run(command)
    name = f"'{shortened(os.fsencode(command))}'"
    if result.status is None:
        return _TIMED_OUT, f"{name} was ended after {runner.timeout:g} s"
    if result.status:
        ending = f"exit {result.status}" if result.status > 0 else f"signal {-result.status}"
        said = f": {result.last_error}" if result.last_error else ""
        return _NOT_FOUND if result.status == 127 else _FAILED, f"{name} ended with {ending}{said}"
    try:
        return _measure(parse_wav(result.head), result.size, f"the output of {name}", _ESTIMATE_SLACK)
    except BadWav as error:
        said = f"; it said: {result.last_error}" if result.last_error else ""
        return _CUT if error.cut else _UNREADABLE, f"the output of {name} {error}{said}"


def _measure(wav: Wav, size: int, name: str, slack: float = 0) -> _RecordingOrFault:
    samples = wav.samples(size)
    if wav.is_cut(size) and (declared := wav.samples(wav.data_end or 0)) - samples > slack * wav.rate:
        return _CUT, f"{name} holds {samples / wav.rate:.3f} of the {declared / wav.rate:.3f} s that it declares"
    if samples < max(int(FRAME_LENGTH * wav.rate), 1):
        return _NO_FRAME, f"{name} holds {samples} samples at {wav.rate} Hz"
    return Recording(wav.rate, wav.channels, samples / wav.rate)


def check_uniform(scp: KeyedFile, audio: CheckedAudio, faults: FileFaults, *, picks_channels: bool) -> None:
    """Odd sample rates and channel counts. They can be meant, so these are warnings."""
    if not audio.recordings:
        return
    [(rate, _)] = Counter(recording.rate for recording in audio.recordings.values()).most_common(1)
    what = f"a sample rate other than the {rate} Hz of most; Kaldi's feature programs skip what is not at their rate"
    advice = f"resample it in wav.scp to the rate of the features, as in 'sox FILE -t wav -r {rate} - |'"
    other_rate = Fault(codes.BAD_AUDIO, what, advice, "warning", "recording")
    unlikely_rate = Fault(codes.BAD_AUDIO, "a sample rate that speech is not recorded at", None, "warning", "recording")
    what = "several channels, of which Kaldi's feature programs take only the first unless given --channel"
    several = Fault(codes.BAD_AUDIO, what, None, "warning", "recording")
    for key, line in zip(scp.keys, scp.lines, strict=True):
        if not (recording := audio.recordings.get(key)):
            continue
        if recording.rate not in _PLAUSIBLE_RATES or recording.rate != rate:
            fault = other_rate if recording.rate in _PLAUSIBLE_RATES else unlikely_rate
            faults.add(fault, scp.path, key, line, f"{recording.rate} Hz")
        if not picks_channels and recording.channels > 1:
            faults.add(several, scp.path, key, line, f"{recording.channels} channels")

"""The whole check of one data directory: its text files, and the audio and tables behind them."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from kaldicheck import codes
from kaldicheck.datadir.audio import CheckedAudio, check_uniform, read_audio
from kaldicheck.datadir.commands import AudioCommandRunner
from kaldicheck.datadir.directory import (
    LAYOUTS,
    DataDirectory,
    Waivers,
    check_expected_files,
    check_text_files,
)
from kaldicheck.datadir.durations import check_durations
from kaldicheck.datadir.faults import Fault, FileFaults
from kaldicheck.datadir.segments import check_channels
from kaldicheck.findings import Report, TableSummary
from kaldicheck.units import counted


@dataclass(frozen=True)
class Depth:
    """How to look behind the text files."""

    run_commands: bool
    timeout: float
    jobs: int | None


def check_directory(path: str, waivers: Waivers, depth: Depth | None) -> Report:
    faults = FileFaults()
    directory = check_text_files(path, waivers, faults)
    audio, tables = CheckedAudio(), {}
    if depth:
        from kaldicheck.datadir.features import check_feature_tables  # loads numpy, which --quick does without

        tables = check_feature_tables(directory, faults, run_commands=depth.run_commands, progress=None)
        audio = _check_audio(directory, depth, faults)
    seconds = check_durations(directory, audio.lengths(), faults)
    check_expected_files(directory, waivers, faults)  # last: more often a forgotten flag than a fault
    _spread_to_utterances(directory, faults)
    facts = _facts(directory, audio, seconds, tables.get("feats.scp"))
    return Report(faults.findings(), list(tables.values()), facts=facts, bad_keys=faults.sorted_bad_keys())


def _check_audio(directory: DataDirectory, depth: Depth, faults: FileFaults) -> CheckedAudio:
    scp = directory.files.get("wav.scp")
    if not scp:
        return CheckedAudio()
    runner = AudioCommandRunner(depth.timeout) if depth.run_commands else None
    audio = read_audio(scp, faults, jobs=depth.jobs, runner=runner)
    check_uniform(scp, audio, faults, picks_channels=directory.has("segments"))
    if directory.segments:
        check_channels(
            directory.segments, {key: recording.channels for key, recording in audio.recordings.items()}, faults
        )
    if audio.unchecked:
        what = f"{audio.unchecked:,} of {counted(len(scp.keys), 'recording')} unchecked: commands, or named pipes"
        faults.add(
            Fault(codes.UNCHECKED, what, None if runner else "--run-commands runs the commands", "note"), scp.path
        )
    return audio


def _spread_to_utterances(directory: DataDirectory, faults: FileFaults) -> None:
    """A speaker or recording at fault affects its utterances, and those are what people filter by."""
    for noun, owners in (("speaker", directory.files.get("utt2spk")), ("recording", directory.files.get("segments"))):
        paths = [directory.path_of(name) for name, line_format in LAYOUTS.items() if line_format.keyed_by == noun]
        if owners and (bad := set[bytes]().union(*(faults.bad_keys[path] for path in paths))):
            faults.bad_keys[owners.path].update(key for key, _, owner in owners.rows(owners.values) if owner in bad)


def _facts(
    directory: DataDirectory, audio: CheckedAudio, seconds: float | None, features: TableSummary | None
) -> dict[str, Any]:
    def count(name: str) -> int | None:
        return len(directory.files[name].keys) if name in directory.files else None

    return {
        "path": directory.path,
        "utterances": count("utt2spk"),
        "speakers": count("spk2utt"),
        "recordings": count("wav.scp"),
        "seconds": seconds and round(seconds, 3),
        "dim": features and features.dim,
        "sample_rates": [
            rate for rate, _ in Counter(recording.rate for recording in audio.recordings.values()).most_common()
        ],
        "unchecked_recordings": audio.unchecked,
    }


def describe(facts: dict[str, Any]) -> str:
    parts = [counted(facts[f"{noun}s"], noun) for noun in ("utterance", "speaker") if facts[f"{noun}s"]]
    if seconds := facts["seconds"]:
        parts.append(f"{seconds / 3600:,.2f} hours" + (f" ({seconds:.0f} s)" if seconds < 360 else ""))
    if facts["sample_rates"]:
        parts.append(f"{'/'.join(map(str, facts['sample_rates'][:3]))} Hz")
    if facts["dim"]:
        parts.append(f"dimension {facts['dim']}")
    return ", ".join(parts) or "no utterances"

"""The whole check of one data set: its text files, and the audio and tables behind them."""

from collections import Counter
from typing import Any

from kaldicheck import codes
from kaldicheck.datadir.audio import CheckedAudio, check_uniform, read_audio
from kaldicheck.datadir.commands import AudioCommandRunner
from kaldicheck.datadir.consistency import check_expected_files, check_text_files
from kaldicheck.datadir.directory import LAYOUTS, DataDirectory, Depth, Waivers
from kaldicheck.datadir.durations import check_durations
from kaldicheck.datadir.espnet import AUDIO_FILE
from kaldicheck.datadir.faults import Fault, FileFaults
from kaldicheck.datadir.keyed import KeyedFile
from kaldicheck.datadir.opening import ManifestFiles
from kaldicheck.datadir.samples import check_like_mixture, check_sample_counts
from kaldicheck.datadir.segments import check_channels
from kaldicheck.datadir.toolkits import KALDI, TOOLKITS
from kaldicheck.files.limits import within_memory
from kaldicheck.findings import Report, TableSummary
from kaldicheck.units import counted

COMMANDS_NOT_RUN = "commands-not-run"  # the kind of a note on audio


def check_data_set(
    data: DataDirectory | ManifestFiles, waivers: Waivers, depth: Depth | None, *, offers_toolkits: bool
) -> Report:
    """With `offers_toolkits`, what is a fault only for Kaldi points to --for."""
    if isinstance(data, DataDirectory):
        with within_memory(data.path):
            return _check_directory(data, waivers, depth, offers_toolkits)
    from kaldicheck.datadir.manifests.check import check_manifests  # loads msgspec

    with within_memory(" and ".join(data)):
        return check_manifests(data, waivers, depth)


def _check_directory(data: DataDirectory, waivers: Waivers, depth: Depth | None, offers_toolkits: bool) -> Report:
    faults = data.own_rules(FileFaults(offers_toolkits=offers_toolkits))
    check_text_files(data, waivers, faults)
    audio, tables = CheckedAudio(), {}
    if depth:
        from kaldicheck.datadir.features import check_feature_tables  # loads numpy, which --quick does without

        tables = check_feature_tables(data, faults, run_commands=depth.run_commands, progress=None)
        audio = _check_audio(data, depth, faults)
    seconds = check_durations(data, audio.lengths(), faults)
    check_expected_files(data, waivers, faults)  # last: more often a forgotten flag than a fault
    _spread_to_utterances(data, faults)
    facts = _facts(data, audio, seconds, tables.get("feats.scp"))
    return Report(faults.findings(), list(tables.values()), facts=facts, bad_keys=faults.sorted_bad_keys())


def _check_audio(directory: DataDirectory, depth: Depth, faults: FileFaults) -> CheckedAudio:
    if not (scp := directory.files.get("wav.scp")):
        return CheckedAudio()
    audio = _read_audio(directory, scp, depth, faults)
    check_uniform(scp, audio, faults, picks_channels=directory.has("segments"), toolkit=directory.toolkit)
    if directory.segments:
        channel_counts = {key: recording.channels for key, recording in audio.recordings.items()}
        check_channels(directory.segments, channel_counts, faults)
    check_sample_counts(directory, audio, faults.lenient() if directory.toolkit is KALDI else faults)
    for name, targets in directory.files.items():
        if AUDIO_FILE.fullmatch(name):
            check_like_mixture(targets, _read_audio(directory, targets, depth, faults), audio, faults)
    return audio


def _read_audio(directory: DataDirectory, scp: KeyedFile, depth: Depth, faults: FileFaults) -> CheckedAudio:
    runner = AudioCommandRunner(depth.timeout) if depth.run_commands else None
    audio = read_audio(
        scp, faults, toolkit=directory.toolkit, decode=depth.decode_audio, jobs=depth.jobs, runner=runner
    )
    if audio.unchecked:
        others = "or named pipes" if directory.toolkit is KALDI else "named pipes, or formats that need ffmpeg"
        what = f"{audio.unchecked:,} of {counted(len(scp.keys), 'recording')} unchecked: commands, {others}"
        advice = "--run-commands runs the commands" if directory.toolkit.audio_commands and not runner else None
        only_commands = not runner and audio.unchecked == sum(value.endswith(b"|") for value in scp.values)
        kind = COMMANDS_NOT_RUN if only_commands else None
        faults.add(Fault(codes.UNCHECKED, what, advice, "note", kind=kind), scp.path)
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
    def count(*names: str) -> int | None:
        return next((len(directory.files[name].keys) for name in names if name in directory.files), None)

    by_utterance = () if directory.toolkit is KALDI else ("text", "segments", *directory.files)
    return {
        "path": directory.path,
        "toolkit": directory.toolkit.name,
        "form": "directory",
        "utterances": count("utt2spk", *by_utterance),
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
    if not parts and facts["recordings"]:
        parts.append(counted(facts["recordings"], "recording"))
    if seconds := facts["seconds"]:
        parts.append(f"{seconds / 3600:,.2f} hours" + (f" ({seconds:.0f} s)" if seconds < 360 else ""))
    if facts["sample_rates"]:
        parts.append(f"{'/'.join(map(str, facts['sample_rates'][:3]))} Hz")
    if facts["dim"]:
        parts.append(f"dimension {facts['dim']}")
    if facts["form"] != "directory":
        reader = f" ({facts['form']})"
    else:
        reader = "" if facts["toolkit"] == KALDI.name else f" (for {TOOLKITS[facts['toolkit']].title})"
    return (", ".join(parts) or "no utterances") + reader

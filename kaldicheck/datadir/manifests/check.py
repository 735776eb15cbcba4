"""The whole check of a manifest, or of a pair: its lines, and the audio and other files behind them."""

import math
import os
from collections import Counter
from dataclasses import replace
from tokenize import TokenError
from typing import Any

from kaldicheck import codes
from kaldicheck.datadir.audio import CheckedAudio, check_uniform, examine_audio
from kaldicheck.datadir.directory import Depth, Waivers
from kaldicheck.datadir.faults import Fault, FileFaults
from kaldicheck.datadir.manifests.forms import RECORDINGS, Form
from kaldicheck.datadir.manifests.model import AudioSource, Manifest, OtherFile
from kaldicheck.datadir.manifests.reading import check_repeats, read_manifests
from kaldicheck.datadir.segments import RecordingBounds, describe_segment
from kaldicheck.findings import Report
from kaldicheck.tables.formats.audio.examine import Audio
from kaldicheck.units import counted

_ROUNDING = 0.1  # seconds
_AGAIN = "make the manifest again from this audio"
_WRONG_LENGTH = Fault(codes.LENGTH_MISMATCH, "a length that disagrees with the audio", _AGAIN, noun="recording")
_ROUGH_LENGTH = replace(_WRONG_LENGTH, severity="warning")
_WRONG_RATE = Fault(codes.BAD_AUDIO, "a sampling_rate that disagrees with the audio", _AGAIN, noun="recording")
_WRONG_CHANNELS = Fault(codes.BAD_AUDIO, "channels that disagree with the audio", _AGAIN, noun="recording")


def check_manifests(files: dict[str, Form], waivers: Waivers, depth: Depth | None) -> Report:
    """`files` is one manifest, or recordings and then their supervisions."""
    faults = FileFaults()
    manifests = read_manifests(
        files, faults, keeps_texts=False, keeps_files=bool(depth), needs_texts=not waivers.no_text
    )
    first, audio = manifests[0], CheckedAudio()
    for manifest in manifests:
        check_repeats(manifest)
    _check_dims(first)
    if depth:
        audio = _check_audio(first, depth, faults.lenient() if waivers.no_wav else faults)
        _check_files(first, first.text_files, "a transcript", faults.lenient() if waivers.no_text else faults)
        _check_files(first, first.feature_files, "features", faults.lenient() if waivers.no_feats else faults)
    return Report(faults.findings(), facts=_facts(manifests, audio), bad_keys=faults.sorted_bad_keys())


def _check_dims(manifest: Manifest) -> None:
    if len(manifest.dims) < 2:
        return
    usual, keys = _usual_dim(manifest), dict(zip(manifest.lines, manifest.keys, strict=True))
    what = f"features of another dimension than the {usual} of most"
    fault = Fault(codes.DIMENSION_MISMATCH, what, "compute all features with one configuration", noun="cut")
    for line, dim in sorted((line, dim) for dim, lines in manifest.dims.items() if dim != usual for line in lines):
        manifest.report(fault, keys[line], line, str(dim))


def _usual_dim(manifest: Manifest) -> int | None:
    return max(manifest.dims, key=lambda dim: len(manifest.dims[dim]), default=None)


def _check_audio(manifest: Manifest, depth: Depth, faults: FileFaults) -> CheckedAudio:
    """Each file is opened once, however many lines use it."""
    toolkit, audio = manifest.toolkit, CheckedAudio()
    paths = list(dict.fromkeys(source.path for source in manifest.audio))
    outcomes = dict(zip(paths, examine_audio(paths, toolkit, decode=depth.decode_audio, jobs=depth.jobs), strict=True))
    bounds = RecordingBounds(toolkit, "the audio", None)
    for source in manifest.audio:
        found, case = outcomes[source.path]
        cases: list[tuple[Fault, str]] = [case] if case else []
        if found:
            audio.recordings[source.key] = found
            cases += _disagreements(source, found, manifest.form, bounds)
        elif not case:
            audio.unchecked += 1
        for fault, detail in cases:
            faults.add(fault, manifest.path, source.key, source.line, detail)
    check_uniform(manifest.entries(), audio, faults, picks_channels=True, toolkit=toolkit)
    if audio.unchecked:
        what = f"{audio.unchecked:,} of {counted(len(manifest.audio), 'recording')} unchecked"
        why = "commands and URLs, which are never run or fetched, or formats that need ffmpeg"
        faults.add(Fault(codes.UNCHECKED, f"{what}: {why}", severity="note"), manifest.path)
    return audio


def _disagreements(source: AudioSource, found: Audio, form: Form, bounds: RecordingBounds) -> list[tuple[Fault, str]]:
    cases = []
    # An Opus decoder gives any rate that it is asked for.
    if abs(source.rate - found.rate) > 0 and found.format != "Opus":
        cases.append((_WRONG_RATE, f"{source.rate:g} Hz here, {found.rate} in the audio"))
    if abs(source.channels - found.channels) > 0:
        cases.append((_WRONG_CHANNELS, f"{source.channels:g} here, {found.channels} in the audio"))
    if (gap := abs(source.seconds - found.seconds)) > _ROUNDING + found.slack / found.rate:
        fault = _WRONG_LENGTH if gap > form.max_length_error else _ROUGH_LENGTH
        cases.append((fault, f"{source.seconds:g} s here, {found.seconds:.3f} s by the audio"))
    if outside := bounds.fault(source.start, source.end, found.seconds):
        cases.append((outside, describe_segment(source.start, source.end, source.path, found.seconds)))
    return cases


def _check_files(manifest: Manifest, files: list[OtherFile], noun: str, faults: FileFaults) -> None:
    """Of lilcom and HDF5 only the size is looked at, since they need libraries of their own."""
    sizes = {path: _size_or_error(path) for path in {file.path for file in files} if path}
    cut = Fault(codes.TABLE_TRUNCATED, f"{noun} in a file that is empty or cut short", "make it again")
    odd = Fault(codes.TABLE_CORRUPT, f"{noun} in a .npy file that does not hold what the line says", cut.advice)
    for key, line, path, least_size, shape in files:
        size, name = sizes.get(path), os.fsdecode(path)
        if isinstance(size, OSError):
            code = codes.PERMISSION_DENIED if isinstance(size, PermissionError) else codes.FILE_MISSING
            fault = Fault(code, f"{noun} in a file that cannot be opened")
            faults.add(fault, manifest.path, key, line, f"{name}: {size.strerror}")
        elif size is not None and size < least_size:
            faults.add(cut, manifest.path, key, line, f"{name} has {size:,} bytes, and needs {least_size:,}")
        elif shape and (problem := _npy_problem(name, shape)):
            faults.add(odd, manifest.path, key, line, f"{name} {problem}")
    if unchecked := sum(not file.path for file in files):
        what = f"{noun} of {counted(unchecked, 'line')} unchecked: they are not stored in plain files"
        faults.add(Fault(codes.UNCHECKED, what, severity="note"), manifest.path)


def _npy_problem(path: str, shape: tuple[int, int]) -> str | None:
    from numpy.lib.format import open_memmap  # reads the header alone, and never unpickles

    try:
        found = open_memmap(path, "r").shape
    except OSError as error:
        return f"cannot be read: {error.strerror}"
    except (ValueError, TokenError):
        return "is cut short, or no array of numbers"
    return None if found == shape else f"has the shape {found}, not {shape}"


def _size_or_error(path: bytes) -> int | OSError:
    try:
        return os.stat(path).st_size
    except OSError as error:
        return error
    except ValueError:  # a NUL
        return FileNotFoundError(0, "No possible file name")


def _facts(manifests: list[Manifest], audio: CheckedAudio) -> dict[str, Any]:
    first, last = manifests[0], manifests[-1]
    seconds = sum(last.seconds)
    if math.isnan(seconds):
        measured = audio.lengths()
        known = (
            measured.get(key, 0) if math.isnan(stated) else stated
            for key, _, stated in last.entries().rows(last.seconds)
        )
        seconds = sum(known)
    rates = Counter(first.rates) or Counter(recording.rate for recording in audio.recordings.values())
    return {
        "path": last.path,
        "toolkit": first.toolkit.name or None,
        "form": "lhotse recordings and supervisions" if first is not last else first.form.title,
        "utterances": None if last.form is RECORDINGS else len(last.keys),
        "speakers": len(last.speakers - {None}) or None,
        "recordings": len(first.keys) if first.form is RECORDINGS else None,
        "seconds": round(seconds, 3) or None,
        "dim": _usual_dim(first),
        "sample_rates": [int(rate) for rate, _ in rates.most_common()],
        "unchecked_recordings": audio.unchecked,
    }

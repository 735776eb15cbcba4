"""Which utterances a CTC loss cannot take."""

import math
import operator
import os
from collections.abc import Collection, Iterable
from typing import Any, SupportsIndex

from kaldicheck import codes
from kaldicheck.ctc.frames import count_frames
from kaldicheck.ctc.labels import CASES, UNITS, LabelEncoder
from kaldicheck.ctc.loss import BACKENDS, CtcLoss, check_batches
from kaldicheck.ctc.subsampling import parse_front_end
from kaldicheck.ctc.targets import check_targets
from kaldicheck.ctc.tokens import FORMATS, TokenList, read_tokens
from kaldicheck.datadir.directory import DataDirectory, list_directory
from kaldicheck.datadir.faults import Fault, FileFaults
from kaldicheck.datadir.keyed import KeyedFile, check_unique
from kaldicheck.findings import CannotCheck, Report
from kaldicheck.units import counted

_SAMPLED_TEXTS = 200


def check_ctc(
    directory: str | os.PathLike[str],
    *,
    tokens: str | os.PathLike[str],
    backend: str = "pytorch",
    subsampling: int | str = 1,
    frame_shift: float | None = None,
    from_durations: bool = False,
    batch_size: int | None = None,
    devices: int = 1,
    max_labels: int | None = None,
    fixed_length: int | None = None,
    token_format: str | None = None,
    unit: str | None = None,
    case: str | None = None,
    blank: str | None = None,
    unk: str | None = None,
    space: str | None = None,
    language: str | None = None,
    num_classes: int | None = None,
) -> Report:
    """Check a data directory against a token list. The options are those of `kaldicheck ctc`."""
    _require_choice("backend", backend, BACKENDS)
    _require_choice("token format", token_format, FORMATS)
    _require_choice("unit", unit, UNITS)
    _require_choice("case", case, CASES)
    _require_positive(batch_size=batch_size, devices=devices, max_labels=max_labels, fixed_length=fixed_length)
    if frame_shift is not None and not 1e-6 <= frame_shift < 1:
        raise CannotCheck(f"--frame-shift {frame_shift:g} is not a likely number of seconds; 10 ms is 0.01")
    if devices > 1 and not batch_size:
        raise CannotCheck("--devices needs --batch-size")
    front_end = parse_front_end(subsampling)
    token_list = read_tokens(os.fspath(tokens), token_format, language)

    faults = FileFaults(evidence_limit=math.inf)
    file_faults = faults.lenient()  # how the files are written is for `kaldicheck data` to judge
    data = DataDirectory(os.fspath(directory))
    text = _read_text(data, file_faults)
    frames = count_frames(data, text.keys, front_end, frame_shift, from_durations, file_faults)
    if all(map(math.isnan, frames.counts)):
        raise CannotCheck(
            f"{frames.source} gives no length for any utterance of {text.path}; `kaldicheck data` says why"
        )
    if frame_shift and not frames.from_durations:
        what = f"--frame-shift is not used: frames come from {frames.source} unless --from-durations is given"
        faults.add(Fault(codes.OPTION_UNUSED, what, severity="note"), None)

    sample = [value.decode(errors="replace") for value in text.values[:: len(text.values) // _SAMPLED_TEXTS + 1]]
    encoder = LabelEncoder(token_list, sample, unit=unit, case=case, blank=blank, unk=unk, space=space)
    blank_id, classes = _blank_and_classes(token_list, encoder.blank, backend, num_classes)
    loss = CtcLoss(backend, front_end, blank_id, classes, max_labels, fixed_length, counts_repeats=encoder.is_exact)
    counts = check_targets(text, frames, encoder, loss, faults)
    if batch_size:
        check_batches(backend, len(text.keys), batch_size, devices, faults)

    bad_keys = faults.sorted_bad_keys()
    facts = {
        "utterances": len(text.keys),
        "rejected": len(bad_keys),
        "token_format": token_list.format,
        "tokens": len(token_list.ids),
        "unit": encoder.unit,
        "case": encoder.case,
        "blank": encoder.blank,
        "unk": encoder.unk,
        "space": encoder.space if encoder.uses_space else None,
        "frames_from": frames.source,
        "subsampling": front_end.name,
        "backend": backend,
        "most_labels": counts.most_labels,
        "unknown_symbols": dict(counts.unknown.most_common(1000)),
    }
    summary = _summary(os.fspath(tokens), data.path, facts)
    return Report(faults.findings(), summary=summary, facts=facts, bad_keys=bad_keys)


def check_ctc_batch(
    batch: Iterable[tuple[object, Iterable[SupportsIndex], SupportsIndex]],
    *,
    backend: str = "pytorch",
    subsampling: int | str = 1,
    blank: int | None = None,
    num_classes: int | None = None,
    devices: int = 1,
    max_labels: int | None = None,
    fixed_length: int | None = None,
) -> Report:
    """Check `(key, labels, frames)` triples, such as the batch that a trainer has just failed on.

    `labels` are ids without padding, in a list, an array or a tensor. `frames` is counted before `subsampling`.
    `blank` defaults to the backend's own: 0, or `num_classes - 1` for TensorFlow and Keras.
    """
    _require_choice("backend", backend, BACKENDS)
    _require_positive(num_classes=num_classes, devices=devices, max_labels=max_labels, fixed_length=fixed_length)
    if blank is None:
        blank = (num_classes and num_classes - 1) if BACKENDS[backend].blank_is_last else 0
    loss = CtcLoss(backend, parse_front_end(subsampling), blank, num_classes, max_labels, fixed_length)
    faults = FileFaults(evidence_limit=math.inf)
    rows = 0
    for rows, item in enumerate(batch, 1):
        key, labels, frames = _plain_row(item, rows - 1)
        loss.check(key, labels, frames, faults, context=f" (row {rows - 1})")
    if backend == "keras" and rows:
        check_batches(backend, rows, rows, devices, faults)
    return Report(faults.findings(), facts={"utterances": rows}, bad_keys=faults.sorted_bad_keys())


def _plain_row(item: Any, row: int) -> tuple[bytes, list[int], int]:
    try:
        key, labels, frames = item
        labels = labels.tolist() if hasattr(labels, "tolist") else labels  # one copy from a GPU, not one a label
        name = key if isinstance(key, bytes) else os.fsencode(str(key.item() if hasattr(key, "item") else key))
        return name, list(map(operator.index, labels)), operator.index(frames)
    except (TypeError, ValueError) as error:
        raise CannotCheck(f"row {row} of the batch is not (key, integer labels, integer frames): {error}") from error


def _require_choice(option: str, value: str | None, choices: Collection[str]) -> None:
    if value is not None and value not in choices:
        raise CannotCheck(f"unknown {option} {value!r}: give one of {', '.join(choices)}")


def _require_positive(**options: int | None) -> None:
    for name, value in options.items():
        if value is not None and value < 1:
            raise CannotCheck(f"{name} is {value}, but has to be at least 1")


def _read_text(data: DataDirectory, faults: FileFaults) -> KeyedFile:
    list_directory(data.path)
    text = data.read("text", faults)
    if text is None:
        reasons = [finding.message for finding in faults.findings()]
        raise CannotCheck(reasons[-1] if reasons else f"{data.path_of('text')}: no such file")
    check_unique(text, faults)
    return text


def _blank_and_classes(
    tokens: TokenList, blank: str | None, backend: str, num_classes: int | None
) -> tuple[int | None, int]:
    """Unless told the model's size, assume that it has a class for every token, and one more for an unlisted blank."""
    after_last = max(tokens.ids.values()) + 1
    if blank is not None:
        return tokens.ids[blank], num_classes or after_last
    if BACKENDS[backend].blank_is_last:
        classes = num_classes or after_last + 1
        return classes - 1, classes
    return 0 if 0 not in tokens.ids.values() else None, num_classes or after_last


def _summary(tokens_path: str, directory: str, facts: dict[str, Any]) -> list[str]:
    units = {"char": "characters", "word": "words", "piece": "pieces", "id": "ids, as written in the text"}
    inferred = [
        "words, spelled by the lexicon" if facts["token_format"] == "lexicon" else units[facts["unit"]],
        *([f"{facts['case']}-cased"] if facts["case"] != "keep" else []),
        f"blank {facts['blank']}" if facts["blank"] else "blank not in the list",
        f"unknowns become {facts['unk']}" if facts["unk"] else "unknowns are dropped",
        f"{facts['space']!r} between words" if facts["space"] else "no token between words",
    ]
    return [
        f"Tokens: {facts['tokens']:,} in {tokens_path}, read as {FORMATS[facts['token_format']]}",
        f"Labels: {'; '.join(inferred)}",
        f"Frames: from {facts['frames_from']}; subsampling {facts['subsampling']}",
        f"{directory}: {counted(facts['utterances'], 'utterance')} of up to {counted(facts['most_labels'], 'label')}, "
        f"{facts['rejected']:,} unfit for {facts['backend']}",
    ]

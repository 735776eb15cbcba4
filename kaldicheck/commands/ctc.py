"""Which utterances a CTC loss cannot take."""

import math
import os
from collections.abc import Iterable
from typing import SupportsIndex

from kaldicheck import codes
from kaldicheck.ctc.describe import summary_lines
from kaldicheck.ctc.frames import count_frames
from kaldicheck.ctc.inputs import blank_and_classes, plain_row, read_text, require_choice, require_positive
from kaldicheck.ctc.labels import CASES, UNITS, LabelEncoder
from kaldicheck.ctc.loss import BACKENDS, CtcLoss, check_batches
from kaldicheck.ctc.subsampling import parse_front_end
from kaldicheck.ctc.targets import check_targets
from kaldicheck.ctc.tokens import FORMATS, read_tokens
from kaldicheck.datadir.directory import DataDirectory
from kaldicheck.datadir.faults import Fault, FileFaults
from kaldicheck.findings import CannotCheck, Report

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
    require_choice("backend", backend, BACKENDS)
    require_choice("token format", token_format, FORMATS)
    require_choice("unit", unit, UNITS)
    require_choice("case", case, CASES)
    require_positive(batch_size=batch_size, devices=devices, max_labels=max_labels, fixed_length=fixed_length)
    if frame_shift is not None and not 1e-6 <= frame_shift < 1:
        raise CannotCheck(f"--frame-shift {frame_shift:g} is not a likely number of seconds; 10 ms is 0.01")
    if devices > 1 and not batch_size:
        raise CannotCheck("--devices needs --batch-size")
    front_end = parse_front_end(subsampling)
    token_list = read_tokens(os.fspath(tokens), token_format, language)

    faults = FileFaults(evidence_limit=math.inf)
    file_faults = faults.lenient()  # how the files are written is for `kaldicheck data` to judge
    data = DataDirectory(os.fspath(directory))
    text = read_text(data, file_faults)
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
    blank_id, classes = blank_and_classes(token_list, encoder.blank, backend, num_classes)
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
    summary = summary_lines(os.fspath(tokens), data.path, facts)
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
    require_choice("backend", backend, BACKENDS)
    require_positive(num_classes=num_classes, devices=devices, max_labels=max_labels, fixed_length=fixed_length)
    if blank is None:
        blank = (num_classes and num_classes - 1) if BACKENDS[backend].blank_is_last else 0
    loss = CtcLoss(backend, parse_front_end(subsampling), blank, num_classes, max_labels, fixed_length)
    faults = FileFaults(evidence_limit=math.inf)
    rows = 0
    for rows, item in enumerate(batch, 1):
        key, labels, frames = plain_row(item, rows - 1)
        loss.check(key, labels, frames, faults, context=f" (row {rows - 1})")
    if backend == "keras" and rows:
        check_batches(backend, rows, rows, devices, faults)
    return Report(faults.findings(), facts={"utterances": rows}, bad_keys=faults.sorted_bad_keys())

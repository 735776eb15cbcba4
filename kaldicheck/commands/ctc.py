"""Which utterances a CTC loss cannot take."""

import math
import os
from collections.abc import Iterable
from typing import SupportsIndex

from kaldicheck.ctc.describe import summary_lines
from kaldicheck.ctc.frames import FrameOptions, count_frames, note_unused, require_lengths
from kaldicheck.ctc.front_ends import FRONT_ENDS
from kaldicheck.ctc.inputs import (
    blank_and_classes,
    plain_row,
    read_text,
    require_choice,
    require_positive,
    require_seconds,
)
from kaldicheck.ctc.labels import CASES, UNITS, LabelEncoder
from kaldicheck.ctc.loss import BACKENDS, CtcLoss, check_batches
from kaldicheck.ctc.subsampling import parse_subsampling
from kaldicheck.ctc.targets import check_targets
from kaldicheck.ctc.tokens import FORMATS, read_tokens
from kaldicheck.datadir.faults import FileFaults
from kaldicheck.datadir.opening import open_data
from kaldicheck.errors import CannotCheck
from kaldicheck.files.limits import within_memory
from kaldicheck.findings import Report

_SAMPLED_TEXTS = 200


def check_ctc(
    directory: str | os.PathLike[str],
    *,
    tokens: str | os.PathLike[str],
    backend: str = "pytorch",
    subsampling: int | str = 1,
    toolkit: str | None = None,
    front_end: str | None = None,
    frame_shift: float | None = None,
    frame_length: float | None = None,
    hop_length: int | None = None,
    sample_rate: int | None = None,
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
    """Check a data directory or a manifest against a token list. The options are those of `kaldicheck ctc`."""
    require_choice("backend", backend, BACKENDS)
    require_choice("token format", token_format, FORMATS)
    require_choice("unit", unit, UNITS)
    require_choice("case", case, CASES)
    require_positive(batch_size=batch_size, devices=devices, max_labels=max_labels, fixed_length=fixed_length)
    require_choice("front end", front_end, FRONT_ENDS)
    require_positive(hop_length=hop_length, sample_rate=sample_rate)
    require_seconds(frame_shift=frame_shift, frame_length=frame_length)
    if frame_shift and hop_length:
        raise CannotCheck("--frame-shift and --hop-length say the same thing; give one")
    if devices > 1 and not batch_size:
        raise CannotCheck("--devices needs --batch-size")
    subsampler = parse_subsampling(subsampling)
    token_list = read_tokens(os.fspath(tokens), token_format, language)

    faults = FileFaults(evidence_limit=math.inf)
    file_faults = faults.lenient()  # how the files are written is for `kaldicheck data` to judge
    frame_options = FrameOptions(front_end, frame_shift, frame_length, hop_length, sample_rate, from_durations)
    with within_memory(os.fspath(directory)):
        data = open_data(os.fspath(directory), toolkit, file_faults)
        text = read_text(data, file_faults)
        frames = count_frames(data, text.keys, subsampler, frame_options, file_faults)
    require_lengths(frames, data, faults)
    note_unused(frame_options, frames, faults)

    sample = [value.decode(errors="replace") for value in text.values[:: len(text.values) // _SAMPLED_TEXTS + 1]]
    encoder = LabelEncoder(token_list, sample, unit=unit, case=case, blank=blank, unk=unk, space=space)
    blank_id, classes = blank_and_classes(token_list, encoder.blank, backend, num_classes)
    loss = CtcLoss(backend, subsampler, blank_id, classes, max_labels, fixed_length, counts_repeats=encoder.is_exact)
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
        "toolkit": data.toolkit.name,
        "frames_from": frames.source,
        "subsampling": subsampler.name,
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
    loss = CtcLoss(backend, parse_subsampling(subsampling), blank, num_classes, max_labels, fixed_length)
    faults = FileFaults(evidence_limit=math.inf)
    rows = 0
    for rows, item in enumerate(batch, 1):
        key, labels, frames = plain_row(item, rows - 1)
        loss.check(key, labels, frames, faults, context=f" (row {rows - 1})")
    if backend == "keras" and rows:
        check_batches(backend, rows, rows, devices, faults)
    return Report(faults.findings(), facts={"utterances": rows}, bad_keys=faults.sorted_bad_keys())

"""Faults that show only when records are compared, with each other or with what was asked for."""

import itertools
import os
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from kaldicheck import codes
from kaldicheck.kaldi.audio import CONVERT_IN_WAV_SCP
from kaldicheck.tables.confirm import confirmed
from kaldicheck.tables.formats.records import KIND_NOUNS, NONE, Flaw
from kaldicheck.tables.record_index import Column, Place, RecordIndex
from kaldicheck.tables.scan_state import ScanState
from kaldicheck.units import counted

_USUAL_SHARE = 0.75  # of vectors that must share a length before the others are odd
_MAY_REPEAT_KEYS = ("egs", "object")  # these are only ever read in order, and Kaldi's own tools repeat their keys


def lengths(records: RecordIndex, kind: str | None) -> Column:
    """Of each record; negative where it has none."""
    return records.column("dim" if kind == "vector" else "rows")


def indices(mask: NDArray[np.bool_]) -> Iterator[int]:
    return map(int, np.flatnonzero(mask))


def check_duplicates(state: ScanState) -> None:
    known, records = state.reading.known, state.index
    if (known and known[0] in _MAY_REPEAT_KEYS) or (state.options.certain_only and "text" in known):
        return
    ordered = np.sort(records.column("hash"))
    if (ordered[1:] != ordered[:-1]).all():
        return
    _, firsts, groups = np.unique(records.column("hash"), return_index=True, return_inverse=True)
    for index in indices(firsts[groups] != np.arange(len(records))):
        place, first = records.place(index), records.place(int(firsts[groups[index]]))
        if place.key == first.key:
            where = f"at byte {first.offset}" if first.line == NONE else f"on line {first.line}"
            state.faults.add(Flaw(codes.KEY_DUPLICATE, f"is there again; it came first {where}"), place)


def check_sorted(state: ScanState) -> None:
    for index, (before, key) in enumerate(itertools.pairwise(state.index.keys()), 1):
        if key < before:
            problem = f"comes after {os.fsdecode(before)}, but the option s promises sorted keys"
            state.faults.add(Flaw(codes.UNSORTED, problem), state.index.place(index))


def check_kaldi_reads(state: ScanState) -> int:
    """FLAC, .npy and the like are valid, but only to Python toolkits. Returns how many such records are let pass."""
    options, refused = state.options, sum(map(len, state.kaldi_refuses.values()))
    if not refused or options.for_kaldi is False:
        return refused
    if options.for_kaldi is None and 2 * state.python_records >= np.count_nonzero(state.index.column("rows") >= 0):
        return refused
    is_audio = "audio" in state.reading.known
    advice = CONVERT_IN_WAV_SCP if is_audio else "write it with kaldiio.save_ark"
    advice += "; if another toolkit reads it, name that with --for" if options.offers_bad_keys else ""
    for reason, records in state.kaldi_refuses.items():
        flaw = Flaw(codes.BAD_AUDIO if is_audio else codes.WRONG_KIND, f"{reason}, so Kaldi cannot read it")
        for index in records:
            state.faults.add(flaw, state.index.place(index), advice)
    return 0


def check_dimensions(state: ScanState, kind: str | None, table: Place) -> int | None:
    """Returns the table's dimension: the commonest, unless it holds vectors of any length."""
    dims, wanted = state.index.column("dim"), state.options.dim
    filled = (dims > 0) & (state.index.column("rows") > 0)
    usual, count = _commonest(dims[filled])
    total = int(np.count_nonzero(filled))
    if total and not list(confirmed(state, [int((filled & (dims == usual)).argmax())])):
        return None
    # A vector may be one number for each frame, as VAD is; then any length is right, and so are all zeros.
    per_frame = kind == "vector" and (state.only_flags is True or count < _USUAL_SHARE * total)
    if per_frame:
        state.faults.forget(codes.ZERO_FILLED, "vector")
    if wanted is not None and kind and not total and kind not in ("matrix", "vector"):
        problem = f"holds {KIND_NOUNS[kind][1]}, which have no dimension, but {wanted} is wanted"
        state.faults.add(Flaw(codes.DIMENSION_MISMATCH, problem), table)
    unsure = kind == "vector" and (per_frame or state.options.certain_only or state.only_flags is None)
    if wanted is not None or not unsure:
        others = f"{count:,} of the {total:,} records {'has' if count == 1 else 'have'} {usual}"
        reason = others if wanted is None else f"{wanted} is wanted"
        advice = "compute all features with the same configuration as the model was trained on"
        for index in confirmed(state, indices(filled & (dims != (usual if wanted is None else wanted)))):
            flaw = Flaw(codes.DIMENSION_MISMATCH, f"has dimension {dims[index]}, but {reason}")
            state.faults.add(flaw, state.index.place(index), advice)
    return None if not total or (per_frame and count < total) else usual


def check_frames(state: ScanState, kind: str | None, table: Place) -> None:
    wanted, found = state.options.frames, lengths(state.index, kind)
    if wanted is None:
        return
    if kind and not (found >= 0).any():
        problem = f"holds {KIND_NOUNS[kind][1]}, which have no length, but {wanted} is wanted"
        state.faults.add(Flaw(codes.LENGTH_MISMATCH, problem), table)
    advice = f"pad shorter records to {wanted} and split longer ones; a crop would lose their ends"
    for index in indices((found >= 0) & (found != wanted)):
        flaw = Flaw(
            codes.LENGTH_MISMATCH, f"has {counted(int(found[index]), length_unit(kind))}, but {wanted:,} are wanted"
        )
        state.faults.add(flaw, state.index.place(index), advice, droppable=True)


def length_unit(kind: str | None) -> str:
    return {
        "wav": "sample",
        "audio": "sample",
        "text": "word",
        "matrix": "frame",
        "htk": "frame",
        "posterior": "frame",
    }.get(kind or "", "element")


def _commonest(values: Column) -> tuple[int, int]:
    """The value and its count. Of equally common ones, the first."""
    if not len(values) or (values == values[0]).all():
        return (int(values[0]) if len(values) else NONE), len(values)
    distinct, firsts, counts = np.unique(values, return_index=True, return_counts=True)
    best = np.lexsort((firsts, -counts))[0]
    return int(distinct[best]), int(counts[best])

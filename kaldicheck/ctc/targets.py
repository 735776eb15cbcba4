"""Encodes each transcript of a data directory and puts it to the loss."""

import math
from collections import Counter
from dataclasses import dataclass, field

from kaldicheck import codes
from kaldicheck.ctc.frames import FrameCounts
from kaldicheck.ctc.labels import LabelEncoder
from kaldicheck.ctc.loss import CtcLoss, utterance_fault
from kaldicheck.datadir.faults import Fault, FileFaults, quoted
from kaldicheck.datadir.keyed import KeyedFile
from kaldicheck.units import counted

_SHOWN_SYMBOLS = 10
_ONLY_UNKNOWNS = utterance_fault(
    codes.LABELS_EMPTY, "every symbol is outside the vocabulary, so the labels say nothing", None, "warning"
)
_ESTIMATED = Fault(
    codes.UNCHECKED,
    "labels are counted as the fewest pieces that spell the text, so more utterances may be too short",
    "give the SentencePiece .model as --tokens for exact counts",
    "note",
)


@dataclass
class TargetCounts:
    most_labels: int = 0
    unknown: Counter[str] = field(default_factory=Counter)


def check_targets(
    text: KeyedFile, frames: FrameCounts, encoder: LabelEncoder, loss: CtcLoss, faults: FileFaults
) -> TargetCounts:
    counts = TargetCounts()
    no_length = utterance_fault(
        codes.KEY_MISSING, f"no length in {frames.source}, so not checked for it", None, "warning"
    )
    with_unknowns = []
    for index, ((key, line, words), count) in enumerate(zip(text.rows(text.values), frames.counts, strict=True)):
        labels, unknown = encoder.encode(words.decode(errors="surrogateescape"))
        counts.most_labels = max(counts.most_labels, len(labels))
        context = ""
        if unknown:
            counts.unknown.update(unknown)
            with_unknowns.append((key, line))
            if not labels:
                context = f": every symbol of {quoted(words)} is outside the vocabulary"
            elif encoder.is_all_unknown(labels):
                faults.add(_ONLY_UNKNOWNS, text.path, key, line, quoted(words))
        elif not labels:
            context = f": {quoted(words)} encodes to nothing" if words else ": the text is empty"
        if not math.isfinite(count):
            faults.add(no_length, text.path, key, line)
        elif frames.closest and loss.needs_exact_length(labels, int(count)):
            count, is_exact = frames.closest(index)
            context += "" if is_exact else " (at most: the length is not known to the sample)"
            if not is_exact and loss.fixed_length:
                count = min(count, max(frames.counts[index], loss.fixed_length))
        loss.check(key, labels, int(count) if math.isfinite(count) else None, faults, text.path, line, context)
    if with_unknowns:
        fault = _unknown_symbols(counts.unknown, encoder)
        for key, line in with_unknowns:
            faults.add(fault, text.path, key, line)
    if not encoder.is_exact:
        faults.add(_ESTIMATED, text.path)
    return counts


def _unknown_symbols(unknown: Counter[str], encoder: LabelEncoder) -> Fault:
    commonest = unknown.most_common(_SHOWN_SYMBOLS)
    listed = ", ".join(f"'{symbol[:40]}' x{count:,}" for symbol, count in commonest)
    more = ", ..." if len(unknown) > _SHOWN_SYMBOLS else ""
    fate = f"turned into {encoder.unk}" if encoder.unk else "dropped"
    what = f"{counted(len(unknown), 'symbol')} outside the vocabulary, {fate}: {listed}{more}"
    advice = "normalise the text, or extend the token list"
    if encoder.case == "keep" and encoder.knows_other_case(commonest[0][0]):
        advice = "the list has that in the other case; if the trainer folds case, give --case lower or --case upper"
    return utterance_fault(codes.UNKNOWN_TOKEN, what, advice, "warning")

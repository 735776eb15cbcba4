"""Whether alignments are made of a model's transition-ids, and cover a data directory frame by frame."""

import re
from collections.abc import Iterator
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from kaldicheck import codes
from kaldicheck.findings import Finding
from kaldicheck.models.context import Context
from kaldicheck.models.data import frame_counts, missing_utterances, utterances, with_keys
from kaldicheck.models.files import read_unzipped
from kaldicheck.models.job_parts import ALIGNMENTS, LATTICES, parts_of
from kaldicheck.models.record import Checked, fault, misfit

_SAMPLE_BYTES, _SAMPLE_RECORDS = 1 << 20, 100  # one job wrote all of a file, with one model
_BINARY_RECORD = re.compile(rb"\S+ \0B\x04(....)", re.DOTALL)
_TEXT_RECORD = re.compile(rb"\S+((?: +\d{1,9})+) *\r?\n")
_CELL = np.dtype([("size", "i1"), ("value", "<i4")])
_USUAL_LOSS = 0.05  # some utterances fail to align in any corpus
_SUBSAMPLING_FACTORS = (3, 2, 4, 5, 6)
_FRAME_SLACK = 2  # what the programs that make egs allow
_REALIGN = "align this data again, for example with steps/align_si.sh"


def _first_alignments(data: bytes) -> Iterator[NDArray[np.int64]]:
    at = 0
    while True:
        if match := _BINARY_RECORD.match(data, at):
            count = int.from_bytes(match[1], "little")
            at = match.end() + count * _CELL.itemsize
            if count := min(count, (len(data) - match.end()) // _CELL.itemsize):
                yield np.frombuffer(data, _CELL, count, match.end())["value"].astype(np.int64)
        elif match := _TEXT_RECORD.match(data, at):
            at = match.end()
            yield np.array(list(map(int, match[1].split())))
        else:
            return


def compare_ids(path: str, model: Checked, context: Context) -> list[Finding]:
    """Whether a file of alignments holds the transition-ids of this model."""
    transitions = model.content
    try:
        data = read_unzipped(path, _SAMPLE_BYTES, context) if transitions else b""
    except OSError:
        return []
    sample = list(islice(_first_alignments(data), _SAMPLE_RECORDS))
    if not sample:
        return []
    least, most = min(int(ids.min()) for ids in sample), max(int(ids.max()) for ids in sample)
    if least >= 1 and most <= transitions.ids and 2 * sum(map(transitions.is_path, sample)) >= len(sample):
        return []
    advice = f"align again with {model.path}; only the aligner's own output belongs in such a file"
    # A pdf or phone lasts for several frames, whereas the transition that leaves a state is taken once.
    runs = np.concatenate([np.diff(np.flatnonzero(np.diff(ids, prepend=-1, append=-1))) for ids in sample])
    are_phones = least >= 1 and most <= max(transitions.phones)
    if least == 0 or (most < transitions.pdfs and (runs == 1).mean() < 0.4) or are_phones:
        problem = f"holds ids from {least:,} to {most:,} that look like {'phones' if are_phones else 'pdfs'}"
        return [
            fault(
                codes.WRONG_KIND,
                path,
                f"{problem}, not the transition-ids 1 to {transitions.ids:,} of {model.path}",
                advice,
            )
        ]
    if most > transitions.ids or least < 0:
        problem = (
            f"holds the transition-id {most if least > 0 else least:,}, but {model.path} has only {transitions.ids:,}"
        )
    else:
        problem = f"holds ids, up to {most:,}, that make no path through the"
        problem += f" {transitions.ids:,} transition-ids of {model.path}"
    return [misfit(codes.MODEL_MISMATCH, path, problem, advice, model.path)]


def compare_with_data(directory: Checked, data: Checked, context: Context) -> list[Finding]:
    """Keys, lengths and frame rate. Of lattices, which chain training takes for alignments, only the keys."""
    parts = parts_of(directory, ALIGNMENTS) or parts_of(directory, LATTICES)
    if not parts:
        if not directory.valid or context.out_of_time(directory.path):
            return []
        problem = f"does not exist: {directory.path} holds no alignments"
        return [fault(codes.FILE_MISSING, directory.path_of(ALIGNMENTS.format(1)), problem, _REALIGN)]
    findings = []
    if len(parts) == directory.facts.get("jobs") and all(part.valid and part.content.complete for part in parts):
        aligned = {key for part in parts for key in part.content.keys()}  # noqa: SIM118
        keys = utterances(data, context)
        if missing := missing_utterances(data, keys, directory.path, aligned, "alignment", _REALIGN):
            if (missing.count or 0) <= _USUAL_LOSS * len(keys):
                missing.severity, missing.advice = "note", "a few fail to align in any corpus, and training skips them"
            findings.append(missing)
    lengths = {key: length for part in parts_of(directory, ALIGNMENTS) for key, length in part.content.lengths()}
    frames = frame_counts(data, context) if lengths else {}
    return findings + _compare_lengths(data, directory, {k: (n, lengths[k]) for k, n in frames.items() if k in lengths})


def _compare_lengths(data: Checked, directory: Checked, pairs: dict[str, tuple[int, int]]) -> list[Finding]:
    """Each pair is the frames of the features and of the alignment."""

    def misfits(factor: int, slack: int) -> list[str]:
        return [key for key, (frames, aligned) in pairs.items() if abs(-(-frames // factor) - aligned) > slack]

    if not misfits(1, 0):
        return []
    factor = min((1, *_SUBSAMPLING_FACTORS), key=lambda factor: len(misfits(factor, 1)))
    factor = factor if 2 * len(misfits(factor, 1)) < len(pairs) else 1
    findings = []
    if factor > 1:
        stated = directory.facts.get("frame_subsampling_factor", factor if "chain_topology" in directory.facts else 1)
        problem = f"has one alignment frame for every {factor} frames of {data.path}"
        if stated == factor:
            problem += ", as suits a chain model; other training needs alignments at the full rate"
            findings.append(fault(codes.LENGTH_MISMATCH, directory.path, problem, None, "note"))
        else:
            problem += f", where its model and frame_subsampling_factor call for one in {stated}"
            advice = (
                f"if a model with subsampling made them, copy its frame_subsampling_factor there; if not, {_REALIGN}"
            )
            findings.append(fault(codes.LENGTH_MISMATCH, directory.path, problem, advice))
    if keys := misfits(factor, _FRAME_SLACK) or (misfits(1, 0) if factor == 1 else []):
        frames, aligned = pairs[keys[0]]
        problem = f"has other lengths than {data.path} for {len(keys):,} of {len(pairs):,} utterances"
        problem += f": {keys[0]} has {aligned:,} frames there, and {frames:,} in feats.scp"
        is_slight = not misfits(factor, _FRAME_SLACK)
        problem += f"; GMM training skips such utterances, and nnet3 allows {_FRAME_SLACK} frames" if is_slight else ""
        finding = fault(codes.LENGTH_MISMATCH, directory.path, problem, _REALIGN, "warning" if is_slight else "error")
        findings.append(with_keys(finding, keys))
    return findings

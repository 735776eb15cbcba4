"""The tables behind feats.scp, cmvn.scp and vad.scp, and whether they fit each other."""

import math
import os
from collections.abc import Sequence
from dataclasses import replace

from kaldicheck import codes
from kaldicheck.datadir.directory import DataDirectory
from kaldicheck.datadir.espnet import check_feature_dim
from kaldicheck.datadir.faults import Fault, FileFaults
from kaldicheck.datadir.keyed import KeyedFile
from kaldicheck.datadir.repairs import has_splits, remake
from kaldicheck.datadir.toolkits import KALDI
from kaldicheck.findings import Finding, TableSummary
from kaldicheck.kaldi.specifier import parse_rxfilename
from kaldicheck.tables.compare import indices
from kaldicheck.tables.formats.records import KIND_NOUNS
from kaldicheck.tables.options import ProgressCallback
from kaldicheck.tables.scan import ScanOptions, ScanResult, scan_table

_KINDS = {"feats.scp": "matrix", "cmvn.scp": "matrix", "vad.scp": "vector"}
_ODD_NAME = Fault(codes.BAD_SETUP, "Kaldi cannot open a table by this name", "rename the directory", "warning")


def check_feature_tables(
    directory: DataDirectory, faults: FileFaults, *, run_commands: bool, progress: ProgressCallback | None
) -> dict[str, TableSummary]:
    """Returns what each table holds, by the name of its scp."""
    for_kaldi = directory.toolkit is KALDI
    options = ScanOptions(run_commands=run_commands, progress=progress, offers_bad_keys=True, for_kaldi=for_kaldi)
    summaries: dict[str, TableSummary] = {}
    frames: dict[bytes, int] = {}
    for name, kind in _KINDS.items():
        if not (scp := directory.files.get(name)):
            continue
        feature_dim = summaries["feats.scp"].dim if "feats.scp" in summaries else None
        # Against the features, `_check_cmvn` can say which statistics are wrong; alone, a scan goes by the majority.
        judges_dim = name == "feats.scp" or (name == "cmvn.scp" and not feature_dim)
        result = _scan(scp, options, faults, judges_dim=judges_dim)
        summaries[name] = result.summary
        if for_kaldi and result.summary.object not in (None, kind):
            what = f"points to {KIND_NOUNS[result.summary.object][1]}, where Kaldi expects {KIND_NOUNS[kind][1]}"
            faults.add(Fault(codes.TABLE_CORRUPT, what), scp.path)
        elif name == "feats.scp":
            frames = _lengths(result)
            if utt2num_frames := directory.files.get("utt2num_frames"):
                advice = remake(utt2num_frames.path)
                _check_frames(utt2num_frames, utt2num_frames.numbers[0], frames, advice, faults)
            if shapes := directory.files.get("feats_shape"):
                advice = "make it again with scripts/feats/feat_to_shape.sh"
                _check_frames(shapes, shapes.numbers[0], frames, advice, faults)
            if not for_kaldi and result.summary.dim:
                check_feature_dim(directory.path, shapes, result.summary.dim, faults)
        elif name == "cmvn.scp":
            _check_cmvn(scp, result, feature_dim, faults)
        else:
            _check_frames(scp, _column(scp, result), frames, _remake(scp), faults)
    return summaries


def feature_lengths(scp: KeyedFile, faults: FileFaults) -> list[float]:
    """The frames of each line of feats.scp, from headers alone; NaN where unknown."""
    result = scan_table(f"scp:{scp.path}", ScanOptions(quick=True, certain_only=True, offers_bad_keys=True))
    faults.adopt(scp.path, _not_yet_reported(result.findings, scp, faults) + result.gaps, [])
    return _column(scp, result)


def _scan(scp: KeyedFile, options: ScanOptions, faults: FileFaults, *, judges_dim: bool) -> ScanResult:
    result = scan_table(f"scp:{scp.path}", options)
    if parse_rxfilename(scp.path).kind == "invalid":
        faults.add(_ODD_NAME, scp.path)
    findings = [
        f for f in _not_yet_reported(result.findings, scp, faults) if judges_dim or f.code != codes.DIMENSION_MISMATCH
    ]
    for index, finding in enumerate(findings):
        # utils/copy_data_dir.sh with a prefix renames every key, and leaves each with a record of its own.
        if (finding.code, finding.severity) == (codes.STALE_OFFSET, "warning") and finding.count == len(
            set(scp.values)
        ):
            findings[index] = replace(finding, severity="note")
    has_errors = any(finding.severity == "error" for finding in findings)
    faults.adopt(scp.path, findings + result.gaps, result.bad_keys if has_errors else [])
    return result


def _not_yet_reported(findings: list[Finding], scp: KeyedFile, faults: FileFaults) -> list[Finding]:
    """Leaves out what the check of the scp's own lines has already said."""
    named = faults.bad_keys[scp.path]
    return [
        finding
        for finding in findings
        if finding.code != codes.KEY_DUPLICATE
        and (finding.code, finding.path) != (codes.MALFORMED_LINE, scp.path)
        and not (finding.keys and finding.count == len(finding.keys) and named >= set(map(os.fsencode, finding.keys)))
    ]


def _remake(scp: KeyedFile) -> str:
    return remake(scp.path, with_splits=has_splits(os.path.dirname(scp.path) or "."))


def _lengths(result: ScanResult) -> dict[bytes, int]:
    return {os.fsencode(key): length for key, length in result.lengths()}


def _column(scp: KeyedFile, result: ScanResult) -> list[float]:
    lengths = _lengths(result)
    return [lengths.get(key, math.nan) for key in scp.keys]


def _check_frames(
    file: KeyedFile, stated: Sequence[float], frames: dict[bytes, int], advice: str, faults: FileFaults
) -> None:
    fault = Fault(
        codes.LENGTH_MISMATCH, "a number of frames that disagrees with the features", advice, noun="utterance"
    )
    for key, line, count in file.rows(stated):
        if abs(count - frames.get(key, math.nan)) > 0:
            faults.add(fault, file.path, key, line, f"{count:.0f} here, {frames[key]} in feats.scp")


def _check_cmvn(scp: KeyedFile, result: ScanResult, feature_dim: int | None, faults: FileFaults) -> None:
    """Statistics are a row of sums and maybe one of squares, with one more column for the count."""
    advice = _remake(scp)
    not_statistics = Fault(codes.DIMENSION_MISMATCH, "not CMVN statistics, which have 2 rows", advice, noun="speaker")
    what = f"statistics of other features than those in feats.scp, which have dimension {feature_dim}"
    other_features = Fault(codes.DIMENSION_MISMATCH, what, advice, noun="speaker")
    rows, columns, lines = map(result.index.column, ("rows", "dim", "line"))
    is_no_statistics = (rows == 0) | (rows > 2)
    is_of_others = (rows > 0) & (columns != feature_dim + 1) if feature_dim else False
    for index in result.confirmed(indices(is_no_statistics | is_of_others)):
        key, line = result.index.place(index).key, int(lines[index])
        if is_no_statistics[index]:
            faults.add(not_statistics, scp.path, key, line, f"a matrix of {rows[index]} x {columns[index]}")
        else:
            faults.add(other_features, scp.path, key, line, f"made for dimension {columns[index] - 1}")

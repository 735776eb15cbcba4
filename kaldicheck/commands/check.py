"""Whether files of any kind are valid, and belong together."""

import os

from kaldicheck.findings import CannotCheck, Finding, Report
from kaldicheck.kaldi.specifier import parse_rspecifier
from kaldicheck.models.alignments import compare_with_data
from kaldicheck.models.context import Context
from kaldicheck.models.data import DATA_DIRECTORY
from kaldicheck.models.files import unreadable
from kaldicheck.models.kinds import kind_of
from kaldicheck.models.lang.directory import LANG_DIRECTORY
from kaldicheck.models.model_directory import MODEL_DIRECTORY
from kaldicheck.models.numbering import compare_phones
from kaldicheck.models.record import Checked, Kind
from kaldicheck.models.table import TABLE, check_table
from kaldicheck.models.together import compare_all


def check_paths(*paths: str | os.PathLike[str], alignments: str | os.PathLike[str] | None = None) -> Report:
    """Tell the kind of each path from its content, check it, and then check the paths against each other.

    `alignments` is a directory of alignments to compare with the data directories among the paths. Raises
    CannotCheck if a path cannot be read or is of no known kind.
    """
    if not paths:
        raise CannotCheck("no path given")
    context, names = Context(), [os.fspath(path) for path in paths]
    kinds = {path: _known_kind(path, context) for path in names}  # a typo should not wait for a check
    aligned_path = None if alignments is None else os.fspath(alignments)
    aligned_kind = None if aligned_path is None else _alignment_kind(aligned_path, list(kinds.values()), context)

    checked = {path: kind.check(path, context) for path, kind in kinds.items()}
    compared = compare_all(list(checked.values()), context)
    if aligned_path and aligned_kind:
        aligned = checked.get(aligned_path) or aligned_kind.check(aligned_path, context)
        compared += _compare_alignments(aligned, list(checked.values()), context)
        checked[aligned_path] = aligned
    findings = [finding for one in checked.values() for finding in one.findings] + compared + context.notes()
    return Report(
        list({(finding.code, finding.path, finding.message): finding for finding in findings}.values()),
        [table for one in checked.values() for table in one.tables],
        summary=[": ".join(filter(None, [one.path, one.kind, one.description])) for one in checked.values()],
        facts={"paths": [{"path": one.path, "kind": one.kind, **one.facts} for one in checked.values()]},
    )


def _known_kind(path: str, context: Context) -> Kind:
    if not context.exists(path) and parse_rspecifier(path):
        return Kind(TABLE, lambda sample: True, check_table)
    try:
        kind = kind_of(path, context)
    except OSError as error:
        raise CannotCheck(unreadable(path, error, context).message) from error
    if not kind:
        raise CannotCheck(f"could not check {path}: it is of no known kind; --help lists the kinds")
    return kind


def _alignment_kind(path: str, others: list[Kind], context: Context) -> Kind:
    kind = _known_kind(path, context)
    if kind.name != MODEL_DIRECTORY:
        raise CannotCheck(f"--alignments takes a directory with ali.*.gz, and {path} is none")
    if all(other.name != DATA_DIRECTORY for other in others):
        raise CannotCheck("--alignments needs a data directory among the paths, to compare them with")
    return kind


def _compare_alignments(aligned: Checked, others: list[Checked], context: Context) -> list[Finding]:
    """A model among the paths may be of another tree, since training converts the alignments."""
    comparisons = {DATA_DIRECTORY: compare_with_data, LANG_DIRECTORY: compare_phones}
    return [
        finding
        for other in others
        if other.kind in comparisons
        for finding in comparisons[other.kind](aligned, other, context)
    ]

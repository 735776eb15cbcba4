"""Whether files of any kind are valid, and belong together."""

import os
from collections import Counter
from collections.abc import Hashable

from kaldicheck import codes
from kaldicheck.datadir.toolkits import is_table_for_kaldi, named_toolkit
from kaldicheck.errors import CannotCheck
from kaldicheck.files.limits import within_memory
from kaldicheck.findings import Finding, Report
from kaldicheck.kaldi.specifier import parse_rspecifier
from kaldicheck.models.alignments import compare_with_data
from kaldicheck.models.context import Context
from kaldicheck.models.data import DATA_DIRECTORY, check_data_directory, check_manifests, holds_manifests, is_manifest
from kaldicheck.models.files import unreadable
from kaldicheck.models.kinds import kind_of
from kaldicheck.models.lang.directory import LANG_DIRECTORY
from kaldicheck.models.model_directory import MODEL_DIRECTORY
from kaldicheck.models.numbering import compare_phones
from kaldicheck.models.record import Checked, Kind
from kaldicheck.models.table import TABLE, check_table
from kaldicheck.models.together import compare_all
from kaldicheck.tables.names import as_given, refuse_manifest
from kaldicheck.tables.scan import ScanOptions, scan_table

_NOT_OPENED = (codes.FILE_MISSING, codes.PERMISSION_DENIED, codes.READ_FAILED)


def check_paths(
    *paths: str | os.PathLike[str],
    alignments: str | os.PathLike[str] | None = None,
    toolkit: str | None = None,
    quick: bool = False,
) -> Report:
    """Tell the kind of each path from its content, check it, and then check the paths against each other.

    `alignments` is a directory of alignments to compare with the data directories among the paths, and `toolkit`
    is --for. With `quick`, only a part of each large file is read.
    Raises CannotCheck if a path cannot be read or is of no known kind.
    """
    if not paths:
        raise CannotCheck("no path given")
    named_toolkit(toolkit)
    context, names = Context(toolkit=toolkit, quick=quick), [as_given(path) for path in paths]
    told = {path: _kind_unless_manifest(path, context) for path in names}  # a typo should not wait for a check
    kinds = {path: kind for path, kind in told.items() if kind}
    aligned_path = None if alignments is None else as_given(alignments)
    aligned_kind = None if aligned_path is None else _alignment_kind(aligned_path, list(kinds.values()), context)

    checked = {path: _check(path, kind, context) for path, kind in kinds.items()}
    checked |= {one.path: one for one in check_manifests([path for path in told if path not in kinds], context)}
    compared = compare_all(list(checked.values()), context)
    if aligned_path and aligned_kind:
        aligned = checked.get(aligned_path) or aligned_kind.check(aligned_path, context)
        compared += _compare_alignments(aligned, list(checked.values()), context)
        checked[aligned_path] = aligned
    if len(checked) == 1:
        _require_read(checked[next(iter(checked))], context)
    return Report(
        _once_each(list(checked.values())) + compared + context.notes(),
        [table for one in checked.values() for table in one.tables],
        summary=[": ".join(filter(None, [one.path, one.kind, one.description])) for one in checked.values()],
        facts={"paths": [{"path": one.path, "kind": one.kind, **one.facts} for one in checked.values()]},
    )


def _check(path: str, kind: Kind, context: Context) -> Checked:
    with within_memory(path):
        checked = kind.check(path, context)
    if kind.name == TABLE:
        for_kaldi = is_table_for_kaldi(path, named_toolkit(context.toolkit))
        # Rarely does the toolkit change the verdict, so only then is the table read again.
        if for_kaldi is not None and (checked.content.not_for_kaldi if for_kaldi else not checked.valid):
            checked.content = scan_table(path, ScanOptions(for_kaldi=for_kaldi))
            checked.findings, checked.tables = checked.content.findings, [checked.content.summary]
    return checked


def _require_read(subject: Checked, context: Context) -> None:
    """A file of which nothing could be learnt gets no verdict."""
    report = Report(subject.findings + context.notes())
    reasons = [
        finding
        for finding in report.findings
        if finding.is_gap or (finding.code in _NOT_OPENED and subject.kind == TABLE)
    ]
    if reasons and reasons == report.findings and not (subject.description or os.path.isdir(subject.path)):
        raise CannotCheck(reasons[0].message)


def _once_each(paths: list[Checked]) -> list[Finding]:
    """A file is checked twice if it is named itself and is also part of another path.

    Two faults of one check may share their code and place, so a later check adds only those that it has more of.
    """
    findings: list[Finding] = []
    known: Counter[Hashable] = Counter()
    for checked in paths:
        own: Counter[Hashable] = Counter()
        for finding in checked.findings:
            place = (finding.path and os.path.abspath(finding.path), finding.line, finding.offset, finding.key)
            fault = (finding.code, finding.severity, finding.kind, finding.subject, finding.count, place)
            own[fault] += 1
            if own[fault] > known[fault]:
                findings.append(finding)
        known |= own
    return findings


def _kind_unless_manifest(path: str, context: Context) -> Kind | None:
    """None for a manifest, or a directory of them."""
    if table := parse_rspecifier(path):
        refuse_manifest(table.filename)
        return Kind(TABLE, lambda sample: True, check_table)
    if is_manifest(path):
        return None
    try:
        kind = kind_of(path, context)
    except OSError as error:
        raise CannotCheck(unreadable(path, error, context).message) from error
    if kind or holds_manifests(path):
        return kind
    if context.toolkit and os.path.isdir(path):
        return Kind(DATA_DIRECTORY, lambda sample: True, check_data_directory)
    raise CannotCheck(f"could not check {path}: it is of no known kind; --help lists the kinds")


def _alignment_kind(path: str, others: list[Kind], context: Context) -> Kind:
    kind = _kind_unless_manifest(path, context)
    if not kind or kind.name != MODEL_DIRECTORY:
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

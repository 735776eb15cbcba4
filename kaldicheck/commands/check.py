"""Whether files of any kind are valid, and belong together."""

import os

from kaldicheck.findings import CannotCheck, Report
from kaldicheck.models.context import Context
from kaldicheck.models.files import unreadable
from kaldicheck.models.kinds import kind_of
from kaldicheck.models.record import Checked, Kind
from kaldicheck.models.together import compare_all


def check_paths(*paths: str | os.PathLike[str], alignments: str | os.PathLike[str] | None = None) -> Report:
    """Tell the kind of each path from its content, check it, and then check the paths against each other.

    `alignments` is a directory of alignments to compare with the data directory among the paths. Raises CannotCheck
    if a path cannot be read or is of no known kind.
    """
    if not paths:
        raise CannotCheck("no path given")
    context, names = Context(), [os.fspath(path) for path in paths]
    kinds = {path: _known_kind(path, context) for path in names}  # a typo should not wait for a check
    checked = [kind.check(path, context) for path, kind in kinds.items()]
    findings = [finding for one in checked for finding in one.findings] + compare_all(checked, context)
    return Report(
        findings + context.notes(),
        [table for one in checked for table in one.tables],
        summary=[_line(one) for one in checked],
        facts={"paths": [{"path": one.path, "kind": one.kind, **one.facts} for one in checked]},
    )


def _known_kind(path: str, context: Context) -> Kind:
    try:
        kind = kind_of(path, context)
    except OSError as error:
        raise CannotCheck(unreadable(path, error, context).message) from error
    if not kind:
        raise CannotCheck(f"could not check {path}: it is of no known kind")
    return kind


def _line(checked: Checked) -> str:
    return ": ".join(filter(None, [checked.path, checked.kind, checked.description]))

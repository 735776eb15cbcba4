"""Names the first failing stage from logs that already exist."""

import glob
import os
from collections.abc import Collection, Iterable, Iterator

from kaldicheck import codes
from kaldicheck.engine.finished_jobs import FinishedJobs
from kaldicheck.findings import NO_MESSAGE, UNKNOWN_MESSAGE, CannotCheck, Finding, Report
from kaldicheck.logs.stages.rebuild import THE_JOB
from kaldicheck.units import counted

Path = str | os.PathLike[str]

_LOG_ENDINGS = (".log", ".log.gz")
_OF_UNKNOWN_CAUSE = (codes.WRITE_FAILED, codes.UNFINISHED)
_KINDS_OF_UNKNOWN_CAUSE = (UNKNOWN_MESSAGE, NO_MESSAGE, "jobs-failed")


def explain(paths: Path | Iterable[Path], *, max_loss: float = 5.0, ignore: Collection[str] = ()) -> Report:
    """Read logs, the logs below directories, or "-" for standard input. Nothing that a log says is run.

    Raises CannotCheck if a path cannot be read, or no log is found.
    """
    names = [os.fspath(name) for name in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    finished = FinishedJobs(max_loss, ignore)
    closed: list[OSError] = []
    logs = dict.fromkeys(log for name in names if not _is_stream(name) for log in _logs_in(name, closed))
    finished.read(logs)
    for name in filter(_is_stream, names):
        try:
            with open(0 if name == "-" else name, "rb", closefd=name != "-") as file:
                finished.read_stream("standard input" if name == "-" else name, file)
        except OSError as error:
            raise CannotCheck(f"cannot read {name}: {error.strerror}") from error
        finished.logs += 1
    findings = finished.findings()
    if not finished.logs:
        where = " ".join(names) or "an empty list"
        raise CannotCheck(findings[0].message if findings else f"there is no file named *.log in {where}")
    findings += [
        Finding(codes.UNCHECKED, "warning", f"could not look into {e.filename}: {e.strerror}") for e in closed[:3]
    ]
    if named := [log for pattern in finished.named_logs[:20] for log in glob.glob(pattern) if os.path.isfile(log)]:
        findings = _with_named_logs(findings, finished, FinishedJobs(max_loss, ignore), _not_among(named, logs))
    facts = {"logs": finished.logs, "failed_jobs": len(finished.failed_logs)}
    summary = counted(finished.logs, "log") + (
        f", {counted(len(finished.failed_logs), 'failed job')}" if finished.failed_logs else ""
    )
    return Report(_in_order(list(map(_finished, findings))), summary=[summary], facts=facts)


def _is_stream(name: str) -> bool:
    return name == "-" or not (os.path.isfile(name) or os.path.isdir(name))


def _logs_in(name: str, closed: list[OSError]) -> Iterator[str]:
    if not os.path.isdir(name):
        yield name
        return
    for directory, below, files in os.walk(name, onerror=closed.append):
        below[:] = sorted(name for name in below if not name.startswith("."))
        paths = (os.path.join(directory, file) for file in sorted(files) if file.endswith(_LOG_ENDINGS))
        yield from filter(os.path.isfile, paths)


def _not_among(named: list[str], known: Collection[str]) -> list[str]:
    seen = set(map(os.path.abspath, known))
    return [os.path.relpath(log) for log in dict.fromkeys(named) if os.path.abspath(log) not in seen]


def _with_named_logs(
    findings: list[Finding], finished: FinishedJobs, inner: FinishedJobs, logs: list[str]
) -> list[Finding]:
    """What "run.pl: job failed, log is in ..." points to came first, and says more than that line."""
    inner.read(logs)
    finished.logs += inner.logs
    finished.failed_logs |= inner.failed_logs
    found = inner.findings()
    known = {finding.likeness for finding in found}
    every = found + [finding for finding in findings if finding.likeness not in known]
    telling = [finding for finding in every if finding.kind != "jobs-failed"]
    return telling if any(finding.severity == "error" for finding in telling) else every


def _finished(finding: Finding) -> Finding:
    if finding.confidence is None and finding.code != codes.UNCHECKED:
        unknown = finding.code in _OF_UNKNOWN_CAUSE or finding.kind in _KINDS_OF_UNKNOWN_CAUSE
        finding.confidence = "unsure" if unknown else "certain"
    if finding.stage and finding.stage.program == THE_JOB:
        finding.stage = None
    return finding


def _in_order(findings: list[Finding]) -> list[Finding]:
    """In time, but a failure whose output a later one missed goes before failures that explain nothing."""
    errors = [finding for finding in findings if finding.severity == "error"]
    explaining = []
    for position, later in enumerate(errors):
        earlier = next((earlier for earlier in errors[:position] if _was_to_write(earlier, later)), None)
        if earlier and earlier.stage:
            later.message += f"; the failed job in {earlier.stage.log} was to write it"
            explaining.append(earlier)
    return sorted(findings, key=lambda finding: not any(finding is cause for cause in explaining[:1]))


def _was_to_write(earlier: Finding, later: Finding) -> bool:
    stages = earlier.pipeline or list(filter(None, [earlier.stage]))
    outputs = [word for stage in stages[-2:] for word in stage.argv[1:][-1:]]
    return bool(later.path) and later.code != earlier.code and any((later.path or "") in word for word in outputs)

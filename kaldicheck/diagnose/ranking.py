"""Puts the findings of many logs, or of many steps in one log, in the order in which to read them."""

from collections.abc import Callable

from kaldicheck import codes
from kaldicheck.findings import Finding
from kaldicheck.logs.messages.python import CONSEQUENCE_KINDS
from kaldicheck.logs.terminal import is_script


def log_of(finding: Finding) -> str | None:
    return finding.stage.log if finding.stage else None


def ranked(findings: list[Finding], attempt_of: Callable[[Finding], int]) -> list[Finding]:
    """`findings` are in order of time. The latest attempt goes first, after a failure whose output it missed."""
    findings = _without_echoes(findings)
    errors = [finding for finding in findings if finding.severity == "error"]
    latest = max(map(attempt_of, errors), default=0)
    explaining = []
    for position, later in enumerate(errors):
        earlier = next((earlier for earlier in errors[:position] if _was_to_write(earlier, later)), None)
        if earlier and earlier.stage:
            later.message += f"; the failed job in {earlier.stage.log} was to write it"
            explaining += [earlier] if attempt_of(later) == latest else []
    return sorted(findings, key=lambda finding: (not any(finding is c for c in explaining[:1]), -attempt_of(finding)))


def _without_echoes(findings: list[Finding]) -> list[Finding]:
    """Less the errors that say only that something failed, where the same log says what."""
    errors = [finding for finding in findings if finding.severity == "error"]
    echoes = set()
    for position, finding in enumerate(errors):
        log = log_of(finding)
        follows = finding.kind in ("script-relays", *CONSEQUENCE_KINDS) or (
            finding.kind == "fst-unreadable" and not finding.path
        )
        if follows and log in map(log_of, errors[:position]):
            echoes.add(id(finding))
        if finding.kind == "jobs-failed" and any(log_of(e) == log and _is_of_a_job(e) for e in errors[position + 1 :]):
            echoes.add(id(finding))
    return [finding for finding in findings if id(finding) not in echoes]


def _is_of_a_job(finding: Finding) -> bool:
    """Whether this is from a job's log that was pasted below the launcher's line, and not from a later step."""
    if finding.stage is None or finding.kind == "jobs-failed" or is_script(finding.stage.program):
        return False
    return finding.code != codes.FILE_MISSING or finding.stage.status not in (None, "failed")


def _was_to_write(earlier: Finding, later: Finding) -> bool:
    stages = earlier.pipeline or list(filter(None, [earlier.stage]))
    outputs = [word for stage in stages[-2:] for word in stage.argv[1:][-1:]]
    return bool(later.path) and later.code != earlier.code and any((later.path or "") in word for word in outputs)

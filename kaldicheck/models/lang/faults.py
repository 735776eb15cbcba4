"""Gathers the cases of each fault in a file into one finding, whose message is the first case."""

import os

from kaldicheck import codes
from kaldicheck.datadir.faults import Fault, quoted
from kaldicheck.findings import MAX_LISTED_KEYS, Finding, Severity


def contradiction(what: str, advice: str, severity: Severity = "error") -> Fault:
    return Fault(codes.BAD_LEXICON, what, advice, severity)


def filled(template: str, *values: object) -> str:
    """Bytes come from the file, and are quoted."""
    return template.format(*(quoted(value) if isinstance(value, bytes) else value for value in values))


class FaultCases:
    def __init__(self, findings: list[Finding]) -> None:
        self.findings = findings
        self._merged: dict[tuple[Fault, str], tuple[Finding, str]] = {}

    def add(self, fault: Fault, path: str, *values: object, line: int | None = None) -> None:
        """The values fill the "{}" of `fault.what`. The first, if it is bytes, is the finding's key."""
        known = self._merged.get((fault, path))
        place = f"line {line}: " if line else ""
        if known is None:
            message = f"{path}{', ' if line else ': '}{place}{filled(fault.what, *values)}"
            finding = Finding(fault.code, fault.severity, message, fault.advice, path=path, line=line, count=1)
            if values and isinstance(values[0], bytes):
                finding.key = os.fsdecode(values[0])
            self._merged[fault, path] = finding, message
            self.findings.append(finding)
            return
        finding, first = known
        more = finding.count or 0
        finding.count, finding.message = more + 1, f"{first} (and {more:,} more like it)"
        if len(finding.evidence) < MAX_LISTED_KEYS:
            finding.evidence.append(place + filled(fault.what, *values))

    def has_error(self, path: str) -> bool:
        return any(finding.path == path and finding.severity == "error" for finding in self.findings)

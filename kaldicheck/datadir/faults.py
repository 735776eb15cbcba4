"""Gathers the cases of each fault in a file into one finding."""

import copy
import os
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace

from kaldicheck.codes import Code
from kaldicheck.findings import MAX_LISTED_KEYS, Finding, MergedFindings, Severity
from kaldicheck.units import counted

_LONGEST_QUOTE = 80
_LISTED_LINES = 5


@dataclass(frozen=True)
class Fault:
    """A kind of fault. `what` has to read well for one case and for many."""

    code: Code
    what: str
    advice: str | None = None
    severity: Severity = "error"
    noun: str = "line"  # what a case is
    is_bad_key: bool = True  # False where the file needs fixing, and dropping the key would not help


class FileFaults:
    def __init__(self, evidence_limit: float = MAX_LISTED_KEYS) -> None:
        self._allows_errors = True
        self._findings = MergedFindings(evidence_limit)
        self._found: dict[tuple[Fault, str | None], Finding] = {}  # those whose message is yet to be worded
        self.bad_keys: dict[str | None, set[bytes]] = defaultdict(set)  # by path

    def lenient(self) -> "FileFaults":
        """A view of this collection that turns errors into warnings."""
        view = copy.copy(self)
        view._allows_errors = False
        return view

    def add(
        self, fault: Fault, path: str | None, key: bytes | None = None, line: int | None = None, detail: str = ""
    ) -> None:
        likeness = (fault, path)
        if not (finding := self._findings.get(likeness)):
            finding = Finding(fault.code, self._allowed(fault.severity), "", fault.advice, path=path, line=line)
            self._found[likeness] = self._findings.add(likeness, finding)
        if key or line:
            self._findings.count_case(likeness, os.fsdecode(key) if key else None)
        if key and fault.is_bad_key and finding.severity == "error":
            self.bad_keys[path].add(key)
        if key or line or detail:
            self._findings.quote_case(likeness, lambda: _case_text(key, line, detail))

    def add_lines(self, fault: Fault, path: str, lines: list[int]) -> None:
        """A fault of the file as a whole, where the lines differ in nothing worth showing."""
        if lines:
            listed = ", ".join(map(str, lines[:_LISTED_LINES])) + (", ..." if len(lines) > _LISTED_LINES else "")
            self.add(fault, path, detail=f"line {listed}")
            finding = self._found[fault, path]
            finding.line, finding.count = lines[0], len(lines)

    def adopt(self, path: str, findings: Iterable[Finding], bad_keys: Iterable[str]) -> None:
        """Take over what another check found in a file."""
        for finding in findings:
            like_no_other = object()
            self._findings.add(like_no_other, replace(finding, severity=self._allowed(finding.severity)))
        self.bad_keys[path].update(map(os.fsencode, bad_keys))

    def _allowed(self, severity: Severity) -> Severity:
        return "warning" if severity == "error" and not self._allows_errors else severity

    def sorted_bad_keys(self) -> list[str]:
        return [os.fsdecode(key) for key in sorted(set[bytes]().union(*self.bad_keys.values()))]

    def findings(self) -> list[Finding]:
        for (fault, path), finding in self._found.items():
            count = f" ({counted(finding.count, fault.noun)})" if finding.count else ""
            finding.message = (f"{path}: " if path else "") + fault.what + count
        return self._findings.in_order()


def _case_text(key: bytes | None, line: int | None, detail: str) -> str:
    place = ", ".join(filter(None, [f"line {line}" if line else "", shortened(key or b"")]))
    return ": ".join(filter(None, [place, detail]))


def shortened(text: bytes) -> str:
    whole = os.fsdecode(text[: 4 * _LONGEST_QUOTE + 4])
    return whole if len(whole) <= _LONGEST_QUOTE else whole[:_LONGEST_QUOTE] + "..."


def quoted(text: bytes) -> str:
    return f"'{shortened(text)}'"

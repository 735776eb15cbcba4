"""Gathers the cases of each fault in a file into one finding."""

import copy
import os
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace

from kaldicheck.codes import Code
from kaldicheck.findings import MAX_LISTED_KEYS, Finding, Severity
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
    spoils_key: bool = True  # False where the file needs mending, and dropping the key would not help


class FileFaults:
    def __init__(self, evidence_limit: float = MAX_LISTED_KEYS) -> None:
        self._evidence_limit = evidence_limit
        self._allows_errors = True
        self._found: dict[tuple[Fault, str | None], Finding] = {}
        self._in_order: list[Finding] = []
        self.bad_keys: dict[str | None, set[bytes]] = defaultdict(set)  # by path

    def lenient(self) -> "FileFaults":
        """A view of this collection that turns errors into warnings."""
        view = copy.copy(self)
        view._allows_errors = False
        return view

    def add(
        self, fault: Fault, path: str | None, key: bytes | None = None, line: int | None = None, detail: str = ""
    ) -> None:
        finding = self._found.get((fault, path))
        if finding is None:
            severity = self._allowed(fault.severity)
            finding = self._found[fault, path] = Finding(fault.code, severity, "", fault.advice, path=path, line=line)
            self._in_order.append(finding)
        if key:
            finding.add_key(os.fsdecode(key))
            if fault.spoils_key and finding.severity == "error":
                self.bad_keys[path].add(key)
        elif line:
            finding.count = (finding.count or 0) + 1
        if (key or line or detail) and len(finding.evidence) < self._evidence_limit:
            place = ", ".join(filter(None, [f"line {line}" if line else "", shortened(key or b"")]))
            finding.evidence.append(": ".join(filter(None, [place, detail])))

    def add_lines(self, fault: Fault, path: str, lines: list[int]) -> None:
        """A fault of the file as a whole, where the lines differ in nothing worth showing."""
        if lines:
            listed = ", ".join(map(str, lines[:_LISTED_LINES])) + (", ..." if len(lines) > _LISTED_LINES else "")
            self.add(fault, path, detail=f"line {listed}")
            finding = self._found[fault, path]
            finding.line, finding.count = lines[0], len(lines)

    def adopt(self, path: str, findings: Iterable[Finding], bad_keys: Iterable[str]) -> None:
        """Take over what another check found in a file."""
        self._in_order += (replace(finding, severity=self._allowed(finding.severity)) for finding in findings)
        self.bad_keys[path].update(map(os.fsencode, bad_keys))

    def _allowed(self, severity: Severity) -> Severity:
        return "warning" if severity == "error" and not self._allows_errors else severity

    def sorted_bad_keys(self) -> list[str]:
        return [os.fsdecode(key) for key in sorted(set[bytes]().union(*self.bad_keys.values()))]

    def findings(self) -> list[Finding]:
        for (fault, path), finding in self._found.items():
            count = f" ({counted(finding.count, fault.noun)})" if finding.count else ""
            finding.message = (f"{path}: " if path else "") + fault.what + count
        return list(self._in_order)


def shortened(text: bytes) -> str:
    whole = os.fsdecode(text[: 4 * _LONGEST_QUOTE + 4])
    return whole if len(whole) <= _LONGEST_QUOTE else whole[:_LONGEST_QUOTE] + "..."


def quoted(text: bytes) -> str:
    return f"'{shortened(text)}'"

"""Gathers the cases of each fault in a file into one finding."""

import copy
import os
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

from kaldicheck.codes import Code
from kaldicheck.datadir.toolkits import OTHER_TOOLKIT_HINT
from kaldicheck.findings import MAX_LISTED_KEYS, Finding, MergedFindings, Severity
from kaldicheck.redaction import SECRETS
from kaldicheck.units import counted

_LONGEST_QUOTE = 80
_LISTED_LINES = 5

# Who refuses a fault: every toolkit's loader; else Kaldi's scripts, which other recipes call too; else Kaldi alone.
Scope = Literal["all", "scripts", "kaldi"]


@dataclass(frozen=True)
class Fault:
    """A kind of fault. `what` has to read well for one case and for many."""

    code: Code
    what: str
    advice: str | None = None
    severity: Severity = "error"
    noun: str = "line"  # what a case is
    is_bad_key: bool = True  # False where the file needs fixing, and dropping the key would not help
    scope: Scope = "all"
    kind: str | None = None  # of its finding


class FileFaults:
    def __init__(self, evidence_limit: float = MAX_LISTED_KEYS, *, offers_toolkits: bool = False) -> None:
        """With `offers_toolkits`, a fault that is one only by Kaldi's rules points to --for."""
        self._allows_errors = True
        self._scopes: dict[Scope, Severity] = {"scripts": "error", "kaldi": "error"}
        self._remark = f"; {OTHER_TOOLKIT_HINT}" if offers_toolkits else ""
        self._findings = MergedFindings(evidence_limit)
        self._found: dict[tuple[Fault, str | None], Finding] = {}  # those whose message is yet to be worded
        self._remarks: dict[tuple[Fault, str | None], str] = {}
        self.bad_keys: dict[str | None, set[bytes]] = defaultdict(set)  # by path

    def lenient(self) -> "FileFaults":
        """A view of this collection that turns errors into warnings."""
        view = copy.copy(self)
        view._allows_errors = False
        return view

    def without_kaldi_rules(self, title: str, scripts: Severity | None) -> "FileFaults":
        """A view for another toolkit. `scripts` is the worst that a rule of Kaldi's scripts can give, if any."""
        view = copy.copy(self)
        view._scopes = {"scripts": scripts} if scripts else {}
        view._remark = f"; {title}'s recipes apply this rule through validate_data_dir.sh"
        return view

    def applies(self, scope: Scope) -> bool:
        return scope == "all" or scope in self._scopes

    def add(
        self, fault: Fault, path: str | None, key: bytes | None = None, line: int | None = None, detail: str = ""
    ) -> None:
        if not self.applies(fault.scope):
            return
        likeness = (fault, path)
        if not (finding := self._findings.get(likeness)):
            severity = self._scopes.get(fault.scope, "error") if fault.severity == "error" else fault.severity
            finding = Finding(fault.code, self._allowed(severity), "", fault.advice, path=path, line=line)
            finding.kind = fault.kind
            self._remarks[likeness] = "" if fault.scope == "all" else self._remark
            self._found[likeness] = self._findings.add(likeness, finding)
        if key or line:
            self._findings.count_case(likeness, os.fsdecode(key) if key else None)
        if key and fault.is_bad_key and finding.severity == "error":
            self.bad_keys[path].add(key)
        if key or line or detail:
            self._findings.quote_case(likeness, lambda: _case_text(key, line, detail))

    def add_lines(self, fault: Fault, path: str, lines: list[int]) -> None:
        """A fault of the file as a whole, where the lines differ in nothing worth showing."""
        if lines and self.applies(fault.scope):
            listed = ", ".join(map(str, lines[:_LISTED_LINES])) + (", ..." if len(lines) > _LISTED_LINES else "")
            self.add(fault, path, detail=f"line {listed}")
            finding = self._found[fault, path]
            finding.line, finding.count = lines[0], len(lines)

    def advise(self, code: Code, path: str, advice: str) -> None:
        """For a fault whose repair only other files show."""
        for finding in self._found.values():
            if (finding.code, finding.path) == (code, path):
                finding.advice = advice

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
            finding.message = (f"{path}: " if path else "") + fault.what + count + self._remarks[fault, path]
        return self._findings.in_order()


def _case_text(key: bytes | None, line: int | None, detail: str) -> str:
    place = ", ".join(filter(None, [f"line {line}" if line else "", shortened(key or b"")]))
    return ": ".join(filter(None, [place, detail]))


def shortened(text: bytes) -> str:
    whole = SECRETS.hidden_in(os.fsdecode(text[:4000]))  # half of a secret could not be told later
    return whole if len(whole) <= _LONGEST_QUOTE else whole[:_LONGEST_QUOTE] + "..."


def quoted(text: bytes) -> str:
    return f"'{shortened(text)}'"

"""What every check returns: plain records, no I/O.

Text in these records is raw: bytes that are not UTF-8 are kept as surrogates (`os.fsdecode`), and only
`render` escapes them.
"""

from dataclasses import dataclass, field
from typing import Any, Literal

from kaldicheck.codes import Code

Severity = Literal["error", "warning", "note"]
Verdict = Literal["failed", "warning", "ok"]

MAX_LISTED_KEYS = 100
_SEVERITY_ORDER = {"error": 0, "warning": 1, "note": 2}


class CannotCheck(Exception):
    """The check could not be made at all. The message names the file or option, and the cause."""


@dataclass
class StageView:
    """A stage as a report shows it."""

    program: str
    argv: list[str]
    log: str | None = None
    status: str | None = None  # in words: "exit 255", "killed by SIGKILL"
    role: Literal["culprit", "victim", "harmless"] | None = None
    feeds: int | None = None  # position, in the same pipeline, of the stage that reads its output
    dim: int | None = None  # of the first record that it wrote to its pipe
    bytes_read: int | None = None
    bytes_written: int | None = None
    cpu_seconds: float | None = None
    peak_memory: int | None = None


@dataclass
class Finding:
    """One fault, or one fact worth telling. The same fault in many places is one finding with a count."""

    code: Code
    severity: Severity
    message: str
    advice: str | None = None
    stage: StageView | None = None
    path: str | None = None
    line: int | None = None
    offset: int | None = None
    key: str | None = None
    keys: list[str] = field(default_factory=list)  # the first MAX_LISTED_KEYS
    count: int | None = None  # records, lines or utterances at fault
    jobs: int | None = None  # how many jobs failed this way
    job: int | None = None  # the number, in its array, of the one that is shown
    hosts: list[str] = field(default_factory=list)  # where they ran; the first MAX_LISTED_KEYS
    evidence: list[str] = field(default_factory=list)  # quoted lines or single cases, most telling first
    ruled_out: list[str] = field(default_factory=list)
    pipeline: list[StageView] = field(default_factory=list)
    confidence: Literal["certain", "likely", "unsure"] | None = None

    def add_key(self, key: str) -> None:
        """Count one more key with this fault."""
        self.count = (self.count or 0) + 1
        if self.key is None:
            self.key = key
        if len(self.keys) < MAX_LISTED_KEYS:
            self.keys.append(key)


@dataclass
class TableSummary:
    """What a table holds."""

    specifier: str
    object: str | None = None
    records: int = 0
    dim: int | None = None
    frames: int | None = None


@dataclass
class PipeShape:
    """The first record seen on a pipe between two stages."""

    writer: str
    reader: str | None
    dim: int | None = None
    key: str | None = None


@dataclass
class Report:
    """The result of a check. `findings[0]` is the root cause, or the most severe finding."""

    findings: list[Finding] = field(default_factory=list)
    tables: list[TableSummary] = field(default_factory=list)
    pipes: list[PipeShape] = field(default_factory=list)
    summary: list[str] = field(default_factory=list)  # lines for people; the wording may change
    facts: dict[str, Any] = field(default_factory=dict)  # the command's own figures, as JSON values
    bad_keys: list[str] = field(default_factory=list)  # every key that an error names; not in the JSON

    def __post_init__(self) -> None:
        self.findings = sorted(self.findings, key=lambda finding: _SEVERITY_ORDER[finding.severity])

    @property
    def verdict(self) -> Verdict:
        severities = {finding.severity for finding in self.findings}
        return "failed" if "error" in severities else "warning" if "warning" in severities else "ok"

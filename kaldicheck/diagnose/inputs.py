"""Reads a stage's tables for the fault that its message only hints at."""

import dataclasses
import shlex
from collections.abc import Collection

from kaldicheck import codes
from kaldicheck.codes import Code
from kaldicheck.diagnose.evidence import Evidence
from kaldicheck.findings import Finding
from kaldicheck.kaldi.specifier import parse_rspecifier, parse_rxfilename
from kaldicheck.stages import Stage

UNREADABLE = frozenset(
    {
        codes.TABLE_TRUNCATED,
        codes.TABLE_CORRUPT,
        codes.STALE_OFFSET,
        codes.FILE_MISSING,
        codes.PERMISSION_DENIED,
        codes.MALFORMED_LINE,
        codes.BAD_AUDIO,
        codes.EMPTY_TABLE,
    }
)
# Programs whose last table is no output.
_WRITE_NO_TABLE = ("feat-to-dim", "compare-feats", "compute-wer")


def table_arguments(stage: Stage) -> list[str]:
    """Its input specifiers, in order, without those that options give."""
    words = [word for word in stage.argv[1:] if not word.startswith("--")]
    if stage.program not in _WRITE_NO_TABLE and len(words) > 1:
        words = words[:-1]
    specifiers = [(word, parse_rspecifier(word)) for word in words]
    return [
        word
        for word, parsed in specifiers
        if parsed and parsed.filename not in stage.written and parsed.filename[:1] != "|"
    ]


def table_file(specifier: str) -> str | None:
    parsed = parse_rspecifier(specifier)
    return parse_rxfilename(parsed.filename, ranges=False).path if parsed else None


def input_files(stage: Stage) -> list[str]:
    """The specifiers of the tables that it reads from files."""
    return [specifier for specifier in table_arguments(stage) if table_file(specifier)]


def named_path(stage: Stage) -> str | None:
    paths = (message.fields.get("path") for message in stage.said.having("input", "skip", "stop", "cause"))
    return next(filter(None, paths), None)


def find_fault(
    stages: list[Stage], wanted: Collection[Code], evidence: Evidence, path: str | None = None, values: bool = False
) -> Finding | None:
    """The first error with one of these codes in the stages' input tables; in the file `path`, if that is known."""
    values = values or codes.NON_FINITE in wanted
    for stage in stages:
        for specifier in input_files(stage):
            for fault in evidence.faults(specifier, stage.cwd, values):
                about_path = path in (None, fault.path, table_file(specifier), *fault.other_paths)
                if fault.severity == "error" and fault.code in wanted and about_path:
                    listing = f"`kaldicheck ark {shlex.quote(specifier)}` lists every fault"
                    advice = f"{fault.advice}; {listing}" if fault.advice else listing
                    return dataclasses.replace(fault, advice=advice, evidence=[])
    return None

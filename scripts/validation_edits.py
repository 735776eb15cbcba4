"""What the cases of compare_validation.py are made of: edits to the lines of a file, and the verdicts on the result."""

from collections.abc import Callable
from dataclasses import dataclass

Lines = list[bytes]


@dataclass(frozen=True)
class Case:
    description: str
    script_passes: bool
    we_pass: bool
    reason: str | None  # for which the two may differ


@dataclass(frozen=True)
class Edit:
    name: str
    files: tuple[str, ...]  # it is made to one of these
    change: Callable[[Lines, int], Lines | None]  # takes the lines and a place among them; None removes the file
    stricter: bool = False  # kaldicheck may fail what the script passes
    laxer: bool = False  # or the reverse


def at_line(change: Callable[[bytes], bytes]) -> Callable[[Lines, int], Lines]:
    return lambda lines, at: [*lines[:at], change(lines[at].rstrip(b"\n")) + b"\n", *lines[at + 1 :]]


def appended(text: bytes) -> Callable[[Lines, int], Lines]:
    return at_line(lambda line: line + text)


def last_fields(*fields: bytes) -> Callable[[Lines, int], Lines]:
    return at_line(lambda line: b" ".join([line.rsplit(b" ", len(fields))[0], *fields]))


def everywhere(old: bytes, new: bytes) -> Callable[[Lines, int], Lines]:
    return lambda lines, _: [line.replace(old, new) for line in lines]

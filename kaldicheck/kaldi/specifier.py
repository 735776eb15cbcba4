"""Kaldi's names for tables and files, classified without opening anything.

rspecifier   ark[,OPTION...]:RXFILENAME   or   scp[,OPTION...]:RXFILENAME
wspecifier   ark:WXFILENAME   or   scp:RXFILENAME   or   ark,scp:WXFILENAME,WXFILENAME
rxfilename   -   or   COMMAND |   or   PATH   or   PATH:OFFSET; in an scp, any of them with a [RANGE]
"""

import re
from dataclasses import dataclass
from typing import Literal

WHITESPACE = " \t\n\r\f\v"  # only these separate: U+00A0 and its like are part of a word

_READ_OPTIONS = frozenset({"b", "t", "o", "no", "s", "ns", "cs", "ncs", "p", "np", "bg"})
_WRITE_OPTIONS = frozenset({"b", "t", "f", "nf", "p"})
_SPAN = re.compile(r"\s*\+?(\d{1,10}):\s*\+?(\d{1,10})", re.ASCII)
_MAX_OFFSET_DIGITS = 18

Span = tuple[int, int]  # first and last, both included


@dataclass(frozen=True, slots=True)
class Rspecifier:
    kind: Literal["ark", "scp"]
    options: frozenset[str]  # those in force: a later "np" has cancelled "p"
    filename: str  # an rxfilename


@dataclass(frozen=True, slots=True)
class Wspecifier:
    kind: Literal["ark", "scp", "ark,scp"]  # "scp" alone reads that scp, and writes where it points
    options: frozenset[str]
    ark: str | None  # a wxfilename: "-", "| COMMAND" or a path
    scp: str | None


@dataclass(frozen=True, slots=True)
class Range:
    """A part of a matrix or vector. None is a whole axis."""

    text: str  # as written, with its brackets
    axes: tuple[Span | None, ...]  # rows, and maybe columns


@dataclass(slots=True)
class Rxfilename:
    kind: Literal["stdin", "command", "file", "invalid"]
    path: str | None = None
    command: str | None = None  # without its final "|"
    offset: int | None = None
    range: Range | None = None
    problem: str | None = None  # why it is invalid, worded to follow the name


def parse_rspecifier(text: str) -> Rspecifier | None:
    """None if Kaldi would not take this word as a table to read."""
    kinds, options, name = _split(text, _READ_OPTIONS)
    if kinds == ["ark"]:
        return Rspecifier("ark", options, name)
    return Rspecifier("scp", options, name) if kinds == ["scp"] else None


def parse_wspecifier(text: str) -> Wspecifier | None:
    """None if Kaldi would not take this word as a table to write. Most words that pass are rspecifiers too."""
    kinds, options, name = _split(text, _WRITE_OPTIONS)
    if kinds == ["ark"]:
        return Wspecifier("ark", options, name, None)
    if kinds == ["scp"]:
        return Wspecifier("scp", options, None, name)
    ark, comma, scp = name.partition(",")
    return Wspecifier("ark,scp", options, ark, scp) if kinds == ["ark", "scp"] and comma else None


def parse_rxfilename(text: str, *, ranges: bool = True) -> Rxfilename:
    """Classify an input name. Only scp entries may have ranges: elsewhere, brackets are part of the name."""
    if not (ranges and text.endswith("]")):
        return _classify(text)
    name, _, inside = text[:-1].partition("[")
    part = _parse_range(inside) if name else None
    if part is None:
        return _invalid("ends in a range that Kaldi refuses (it takes [FIRST:LAST] or [FIRST:LAST,FIRST:LAST])")
    parsed = _classify(name)
    parsed.range = part
    return parsed


def _split(text: str, allowed: frozenset[str]) -> tuple[list[str], frozenset[str], str]:
    """The words "ark" and "scp", the other options and the name. No kinds means no specifier."""
    prefix, colon, name = text.partition(":")
    kinds: list[str] = []
    options: set[str] = set()
    if colon and text[-1] not in WHITESPACE:
        for word in prefix.replace(" ", ",").split(","):
            if word in ("ark", "scp"):
                kinds.append(word)
            elif word not in allowed:
                return [], frozenset(), name
            elif word.startswith("n"):
                options.discard(word[1:])
            else:
                options.add(word)
    return kinds, frozenset(options), name


def _classify(name: str) -> Rxfilename:
    if name in ("", "-"):
        return Rxfilename("stdin")
    if "\0" in name:
        return _invalid("holds a NUL byte")
    if name[0] == "|":
        return _invalid("starts with '|', which is for output; an input command ends with '|'")
    if name[-1] == "|":
        return Rxfilename("command", command=name[:-1].strip(WHITESPACE))
    if name[0] in WHITESPACE or name[-1] in WHITESPACE:
        return _invalid("starts or ends with white space")
    if name.startswith(("ark", "scp")) and (parse_rspecifier(name) or parse_wspecifier(name)):
        return _invalid("is itself a specifier, where a file name is expected")
    path, colon, digits = name.rpartition(":")
    if colon and digits.isascii() and digits.isdigit():
        if len(digits) > _MAX_OFFSET_DIGITS:
            return _invalid("has an offset too large for any file")
        return Rxfilename("file", path, offset=int(digits))
    if "|" in name:
        return _invalid("holds a '|' but does not end with one, as a command must")
    return Rxfilename("file", name)


def _parse_range(inside: str) -> Range | None:
    axes: list[Span | None] = []
    for axis in inside.split(","):
        match = _SPAN.fullmatch(axis)
        if match and int(match[1]) <= int(match[2]):
            axes.append((int(match[1]), int(match[2])))
        elif axis == ":":
            axes.append(None)
        else:
            return None
    return Range(f"[{inside}]", tuple(axes)) if len(axes) <= 2 else None


def _invalid(problem: str) -> Rxfilename:
    return Rxfilename("invalid", problem=problem)

"""FSTs and lattices. They are followed to their end; what they accept is not judged."""

import re
import struct

import numpy as np

from kaldicheck import codes
from kaldicheck.tables.formats.records import Flaw, Kinds, Record, corrupt, cut, quoted, require
from kaldicheck.tables.formats.text import NUMBER
from kaldicheck.tables.source import CHUNK, Source

FST_MAGIC = b"\xd6\xfd\xb2\x7e"

_WEIGHT_BYTES = {b"standard": 4, b"log": 4, b"log64": 8, b"lattice4": 8, b"lattice8": 16}
_COMPACT_WEIGHT_BYTES = {b"compactlattice44": 8, b"compactlattice84": 16}  # then a counted list of int32
_HAS_SYMBOL_TABLES, _IS_ALIGNED = 3, 4
_OLDEST_VERSION = 2
_FINAL_LABEL = 0xFFFFFFFF
_WINDOW = 1 << 16
_MAX_NAME = 200
_INT32, _INT64 = struct.Struct("<i").unpack_from, struct.Struct("<q").unpack_from

_BLANK_LINE = re.compile(rb"\n[ \t\r]*\n")
_FINAL_STATE_AT_END = re.compile(rb"\n\d+(?:[ \t]+\S+)?\r?\n\Z")
_NO_BLANK_LINE = Flaw(codes.TABLE_TRUNCATED, "has no blank line at its end, so it may be cut short", "warning")
_COST = rb"(?:%b|-?(?i:infinity|inf|nan)|BadNumber)" % NUMBER


def _lines_of(labels: int, weight: bytes) -> re.Pattern[bytes]:
    """Any number of arcs and final states."""
    return re.compile(rb"(?:[ \t]*\d+(?:(?:[ \t]+-?\d+){%d})?(?:[ \t]+%b)?[ \t\r]*\n)*" % (1 + labels, weight))


_TEXT_FORMS = [
    ("fst", _lines_of(2, _COST)),
    ("lattice", _lines_of(2, _COST + b"," + _COST)),
    ("lattice", _lines_of(1, _COST + b"," + _COST + rb",[\d_]*")),
]


def read_fst(source: Source, start: int) -> Record | None:
    """None for an FST of a type that Kaldi does not write into tables."""
    fst_type, offset = _name(source, start + 4)
    arc_type, offset = _name(source, offset)
    header = source.read(offset, 40)
    if len(header) < 40:
        raise cut("inside its header")
    version, flags, _, _, states, _ = struct.unpack("<iiQqqq", header)
    compact = arc_type in _COMPACT_WEIGHT_BYTES
    weight = (_COMPACT_WEIGHT_BYTES if compact else _WEIGHT_BYTES).get(arc_type)
    if fst_type not in (b"vector", b"compact_acceptor") or weight is None or flags & _HAS_SYMBOL_TABLES or states == -1:
        return None
    if states < 0:
        raise corrupt(f"declares {states:,} states")
    if fst_type == b"compact_acceptor":
        if flags & _IS_ALIGNED or version < _OLDEST_VERSION or weight != 4:
            return None
        end = _skip_acceptor(source, offset + 40, states)
    elif version < _OLDEST_VERSION:
        raise corrupt("has a damaged FST header")
    else:
        end = (_skip_compact_states if compact else _skip_states)(source, offset + 40, states, weight)
    require(source, start, end)
    return Record(("lattice",) if b"lattice" in arc_type else ("fst",), end)


def read_text_fst(source: Source, start: int, known: Kinds) -> Record:
    """Lines of arcs, from the newline after the key to a blank line."""
    forms = [form for form in _TEXT_FORMS if form[0] in known] or _TEXT_FORMS
    offset, size = start + source.read(start, _MAX_NAME).find(b"\n"), 4096  # always at a newline
    while True:
        data = source.read(offset, size)
        blank = _BLANK_LINE.search(data)
        last = blank.start() if blank else data.rfind(b"\n")
        end = offset + blank.end() if blank else None
        reaches = [match.end() if (match := lines.match(data, 1, last + 1)) else 1 for _, lines in forms]
        if max(reaches) <= last:
            raise corrupt(f"has a line that is no arc and no final state ({quoted(data[max(reaches) :], 60)})", end)
        forms = [form for form, reach in zip(forms, reaches, strict=True) if reach > last]
        kinds = tuple(dict.fromkeys(kind for kind, _ in forms))
        if end is not None:
            return Record(kinds, end)
        if len(data) < size and _FINAL_STATE_AT_END.search(data):
            return Record(kinds, offset + len(data), flaws=(_NO_BLANK_LINE,))
        if len(data) < size:
            raise cut("before the blank line that closes it")
        if last <= 0 and size >= CHUNK:
            raise corrupt(f"has a line of over {CHUNK >> 20} MiB ({quoted(data[1:])})")
        offset, size = offset + max(last, 0), _WINDOW if last > 0 else CHUNK


def _name(source: Source, offset: int) -> tuple[bytes, int]:
    data = source.read(offset, 4 + _MAX_NAME)
    size = _INT32(data)[0] if len(data) >= 4 else 0
    if not 0 <= size <= _MAX_NAME:
        raise corrupt("has a damaged FST header")
    if len(data) < 4 + size:
        raise cut("inside its header")
    return data[4 : 4 + size], offset + 4 + size


def _skip_acceptor(source: Source, offset: int, states: int) -> int:
    """The form inside a supervision: where each state's arcs start, then all arcs, as label, weight and target."""
    arcs_at = offset + 4 * (states + 1)
    end = arcs_at + 12 * _count(_INT32(_window(source, arcs_at - 4, 4))[0])
    if end - offset <= CHUNK and len(data := source.read(offset, end - offset)) == end - offset:
        numbers = np.frombuffer(data, "<u4")
        starts, labels, targets = numbers[: states + 1], numbers[states + 1 :: 3], numbers[states + 3 :: 3]
        if (starts[1:] < starts[:-1]).any() or ((targets >= states) & (labels != _FINAL_LABEL)).any():
            raise corrupt("has an arc that leads to no state")
        if not (labels | targets).all():
            raise corrupt("has zeros in place of an arc")
    return end


def _skip_states(source: Source, offset: int, states: int, weight: int) -> int:
    """Each state is a final weight, a count, and that many arcs of two labels, a weight and a target."""
    data, at = b"", 0
    for _ in range(states):
        if at + weight + 8 > len(data):
            offset, data, at = offset + at, _window(source, offset + at, weight + 8), 0
        (arcs,) = _INT64(data, at + weight)
        at += weight + 8 + _count(arcs) * (weight + 12)
    return offset + at


def _skip_compact_states(source: Source, offset: int, states: int, weight: int) -> int:
    """As `_skip_states`, but each weight has its own length."""
    data, at = b"", 0
    for _ in range(states):
        if at + weight + 4 > len(data):
            offset, data, at = offset + at, _window(source, offset + at, weight + 4), 0
        at += weight + 4 + 4 * _count(_INT32(data, at + weight)[0])
        if at + 8 > len(data):
            offset, data, at = offset + at, _window(source, offset + at, 8), 0
        (arcs,) = _INT64(data, at)
        at += 8
        for _ in range(_count(arcs)):
            if at + weight + 12 > len(data):
                offset, data, at = offset + at, _window(source, offset + at, weight + 12), 0
            at += weight + 16 + 4 * _count(_INT32(data, at + 8 + weight)[0])
    return offset + at


def _window(source: Source, offset: int, needed: int) -> bytes:
    data = source.read(offset, _WINDOW)
    if len(data) < needed:
        raise cut("before its last state")
    return data


def _count(declared: int) -> int:
    if not 0 <= declared < 1 << 31:
        raise corrupt(f"has a state that declares {declared:,} arcs or labels")
    return declared

"""FSTs, lattices, egs and other structured objects. They are followed to their end; their content is not judged."""

import re
import struct

from kaldicheck.tables.formats.records import KEY, Kinds, Record, corrupt, cut, require
from kaldicheck.tables.source import Source

FST_MAGIC = b"\xd6\xfd\xb2\x7e"
EGS = re.compile(rb"(?:\0B)?<(\w{0,40}(?:Eg|Example))> ")
TOKEN = re.compile(rb"\0B<(\w{1,40})> ")

_WEIGHT_BYTES = {b"standard": 4, b"log": 4, b"log64": 8, b"lattice4": 8, b"lattice8": 16}
_COMPACT_WEIGHT_BYTES = {b"compactlattice44": 8, b"compactlattice84": 16}  # then a counted list of int32
_HAS_SYMBOL_TABLES = 3
_WINDOW = 1 << 16
_MAX_NAME = 200
_INT32, _INT64 = struct.Struct("<i").unpack_from, struct.Struct("<q").unpack_from
_TEXT_FST_END = re.compile(rb"\n\r?\n")
_NEXT_FST = re.compile(b" " + FST_MAGIC)
_KEY = re.compile(KEY)


def read_fst(source: Source, start: int) -> Record:
    fst_type, offset = _name(source, start + 4)
    arc_type, offset = _name(source, offset)
    header = source.read(offset, 40)
    if len(header) < 40:
        raise cut("inside its header")
    _, flags, _, _, states, _ = struct.unpack("<iiQqqq", header)
    kinds = ("lattice",) if b"lattice" in arc_type else ("fst",)
    compact = arc_type in _COMPACT_WEIGHT_BYTES
    weight = (_COMPACT_WEIGHT_BYTES if compact else _WEIGHT_BYTES).get(arc_type)
    if fst_type != b"vector" or weight is None or flags & _HAS_SYMBOL_TABLES or states == -1:
        return Record(("object",), _next_key(source, _NEXT_FST, offset))
    if states < 0:
        raise corrupt(f"declares {states:,} states")
    end = (_skip_compact_states if compact else _skip_states)(source, offset + 40, states, weight)
    require(source, start, end)
    return Record(kinds, end)


def read_text_fst(source: Source, start: int, known: Kinds) -> Record:
    """Lines of arcs, closed by a blank line."""
    found = source.find(_TEXT_FST_END, start)
    if not found:
        raise cut("before the blank line that closes it")
    kinds = ("lattice",) if b"," in source.read(max(start, found[0] - 200), min(found[0] - start, 200)) else ()
    return Record(known or kinds or ("fst", "lattice"), found[0] + len(found[1]))


def read_egs(source: Source, start: int, name: bytes) -> Record:
    found = source.find(re.compile(b"</?" + name + b"> "), start + len(name))
    if not found:
        raise cut(f"before </{name.decode()}>")
    if not found[1].startswith(b"</"):
        raise corrupt(f"has no </{name.decode()}> before the next record starts")
    return Record(("egs",), found[0] + len(found[1]))


def read_unknown(source: Source, start: int, opening: bytes) -> Record:
    """An object that starts with a token of its own, and so ends where the next one's key starts."""
    return Record(("object",), _next_key(source, re.compile(re.escape(b" " + opening)), start))


def key_before(source: Source, space: int, earliest: int, limit: int = 256) -> bytes:
    """The bytes before a space that could be a key. Those of the previous object may stick to its front."""
    start = max(space - limit, earliest)
    match = _KEY.match(source.read(start, max(space - start, 0))[::-1])
    return match[0][::-1] if match else b""


def _next_key(source: Source, opening: re.Pattern[bytes], offset: int) -> int:
    while found := source.find(opening, offset):
        if key := key_before(source, found[0], offset):
            return found[0] - len(key)
        offset = found[0] + 1
    return source.extent()


def _name(source: Source, offset: int) -> tuple[bytes, int]:
    data = source.read(offset, 4 + _MAX_NAME)
    size = _INT32(data)[0] if len(data) >= 4 else 0
    if not 0 <= size <= _MAX_NAME:
        raise corrupt("has a damaged FST header")
    if len(data) < 4 + size:
        raise cut("inside its header")
    return data[4 : 4 + size], offset + 4 + size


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

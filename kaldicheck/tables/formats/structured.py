"""Egs, supervisions and other objects that start with a token such as <Nnet3Eg>."""

import re

from kaldicheck.tables.formats.fields import check_fields
from kaldicheck.tables.formats.records import KEY, Record, corrupt, cut
from kaldicheck.tables.source import CHUNK, Source

# The names of the objects that end in </NAME>.
CLOSED_NAMES = rb"\w{0,40}(?:Eg|Example)|(?:Discriminative)?Supervision|Sgmm2GauPost|F?MLLRXFORM"
CLOSED = re.compile(rb"(?:\0B)?<(%b)> " % CLOSED_NAMES)
TOKEN = re.compile(rb"\0B<\w{1,40}> |<DIMENSION> (?=\d+ <NUMPDFS> )")

_MAX_CHECKED_BYTES = 4 * CHUNK  # a stream cannot be read again from further back
_KEY = re.compile(KEY)


def read_closed(source: Source, start: int, opening: re.Match[bytes], quick: bool) -> Record:
    name = opening[1]
    found = source.find(re.compile(b"</?" + name + b"> "), start + opening.end())
    if not found:
        raise cut(f"before </{name.decode()}>")
    if not found[1].startswith(b"</"):
        raise corrupt(f"has no </{name.decode()}> before the next record starts")
    end = found[0] + len(found[1])
    if not quick and end - start <= _MAX_CHECKED_BYTES:
        check_fields(name, source.read(start, end - start), end)
    if name.endswith(b"Supervision"):
        return Record(("supervision",), end)
    return Record(("egs",) if name.endswith((b"Eg", b"Example")) else ("object",), end)


def read_unknown(source: Source, start: int, opening: bytes) -> Record:
    """An object with no known end. It reaches to the key of the next one that starts in the same way."""
    pattern, offset = re.compile(re.escape(b" " + opening)), start
    while found := source.find(pattern, offset):
        if key := key_before(source, found[0], offset):
            return Record(("object",), found[0] - len(key))
        offset = found[0] + 1
    return Record(("object",), source.extent())


def key_before(source: Source, space: int, earliest: int, limit: int = 256) -> bytes:
    """The bytes before a space that could be a key. Those of the previous object may stick to its front."""
    start = max(space - limit, earliest)
    match = _KEY.match(source.read(start, max(space - start, 0))[::-1])
    return match[0][::-1] if match else b""

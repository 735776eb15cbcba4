"""The table of phones in context that fstcomposecontext writes, and utils/mkgraph.sh keeps in a lang directory."""

import struct

from kaldicheck import codes
from kaldicheck.models.context import Context
from kaldicheck.models.files import open_file, unreadable
from kaldicheck.models.record import Checked
from kaldicheck.units import counted

ILABELS = "table of phones in context"

_REMAKE = "run fstcomposecontext again"
_COUNT = struct.Struct("<bI")  # the size of an integer, and how many follow
_BINARY = b"\0B"
_INTEGER_BYTES = 4
_LARGEST = 1 << 26


def check_ilabels(path: str, context: Context) -> Checked:
    """A count of entries, and for each a list of integers. Only the binary form is checked."""
    checked = Checked(path, ILABELS)
    try:
        with open_file(path, context) as file:
            data = file.read(_LARGEST)
    except OSError as error:
        checked.findings.append(unreadable(path, error, context, _REMAKE))
        return checked
    if len(data) == _LARGEST or not _BINARY.startswith(data[:2]):
        context.leave_out(path, "it is very large, or not in binary form")
    elif (entries := _count_entries(data)) is None:
        checked.add(codes.TABLE_TRUNCATED, "is cut short: it ends inside its entries" if data else "is empty", _REMAKE)
    else:
        checked.description = counted(entries, "label")
    return checked


def _count_entries(data: bytes) -> int | None:
    """None if the data ends before the last."""
    try:
        entries: int = _COUNT.unpack_from(data, len(_BINARY))[1]
        at = len(_BINARY) + _COUNT.size
        for _ in range(entries):
            at += _COUNT.size + _INTEGER_BYTES * _COUNT.unpack_from(data, at)[1]
    except struct.error:
        return None
    return entries if at <= len(data) else None

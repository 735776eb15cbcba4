"""HTK matrices."""

import struct

from kaldicheck.tables.formats.records import Floats, Record

_SECOND = 10**7
_KINDS = (1, 2, 3, 4, 6, 7, 8, 9, 11, 12)  # those that Kaldi reads
_COMPRESSED_OR_QUANTIZED = 0o42000


def read_htk(start: int, head: bytes) -> Record | None:
    """HTK has no mark, so this goes by whether the header makes sense. The values and the end are the caller's."""
    if len(head) < 12:
        return None
    frames, period, frame_bytes, kind = struct.unpack_from(">iihH", head)
    if frames < 0 or not 0 < period <= _SECOND or frame_bytes <= 0 or frame_bytes % 4:
        return None
    if kind & 0o77 not in _KINDS or kind & _COMPRESSED_OR_QUANTIZED:
        return None
    floats = Floats("HTK", b"", start + 12, ">f4")
    return Record(("htk",), floats.start + frames * frame_bytes, frames, frame_bytes // 4, floats)

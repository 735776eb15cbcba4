"""The unknown words of a text of any size, at a bounded cost."""

import os
from collections import Counter

from kaldicheck.findings import Finding
from kaldicheck.models.context import Context
from kaldicheck.models.files import open_file
from kaldicheck.models.lang.vocabulary import count_unknown, unknown_words_finding
from kaldicheck.models.record import Checked
from kaldicheck.units import size_text

_BLOCK, _BLOCKS = 1 << 16, 64


def compare_text_sample(path: str, keys: int, table: Checked, context: Context) -> list[Finding]:
    """Each line starts with `keys` fields that are no words. Raises OSError."""
    if not table.content:
        return []
    with open_file(path, context) as file:
        size = os.fstat(file.fileno()).st_size
        is_whole = size <= _BLOCK * _BLOCKS
        lines = file.read(size).split(b"\n") if is_whole else []
        for number in range(0 if is_whole else _BLOCKS):
            lines += os.pread(file.fileno(), _BLOCK, size * number // _BLOCKS).split(b"\n")[1:-1]
    counts = Counter(word for line in lines for word in line.split()[keys:])
    finding = unknown_words_finding(count_unknown(counts.items(), table.content.ids, is_lm=False), path, table.path)
    if finding and not is_whole:
        finding.message += f" (in a sample of {size_text(_BLOCK * _BLOCKS)})"
    return [finding] if finding else []

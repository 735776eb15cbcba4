"""Refuses names that are no table to read, and says what was probably meant."""

import os

from kaldicheck.findings import CannotCheck
from kaldicheck.kaldi.specifier import parse_rspecifier, parse_rxfilename, parse_wspecifier


def refuse_unusable(names: list[str], other: str | None) -> None:
    if not names:
        raise CannotCheck("no table was named")
    from_stdin = 0
    for name in names if other is None else [*names, other]:
        table = parse_rspecifier(name)
        if not table and not os.path.lexists(name):
            _refuse_near_miss(name)
        parsed = parse_rxfilename(table.filename if table else name, ranges=False)
        if parsed.kind == "invalid":
            raise CannotCheck(f"the name in '{name}' {parsed.problem}")
        from_stdin += parsed.kind == "stdin"
    if from_stdin > 1:
        raise CannotCheck("standard input can be read only once")


def _refuse_near_miss(name: str) -> None:
    if not name:
        raise CannotCheck("the name of a table is empty")
    if (written := parse_wspecifier(name)) is not None:
        readable = f"scp:{written.scp}" if written.scp else f"ark:{written.ark}"
        raise CannotCheck(f"'{name}' is a specifier for writing; to read that table, say '{readable}'")
    prefix, colon, _ = name.partition(":")
    if colon and {"ark", "scp"} & set(prefix.lower().replace(",", " ").split()):
        form = "ark or scp, then any of o, s, cs, p and bg, with commas, and no space at the end"
        raise CannotCheck(f"'{name}' is no rspecifier to Kaldi, which wants {form}")

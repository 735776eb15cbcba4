"""Reads the lines with which a Kaldi program sums up how many records it did and did not manage."""

import functools
import re
from typing import NamedTuple

from kaldicheck.kaldi.table import lines, row_of

_LONGEST = 400

# For programs that the table lacks, and for versions that word their tally otherwise.
_NOT_LOSSES = re.compile(r"subset|compare-|analyze-")
_OUT_OF = re.compile(r"(?:Done|Successfully processed) (\d+) (?:lines )?out of (\d+)")
_VERBS = (
    "Done|Applied|Processed|Decoded|Succeeded|Successfully|Accumulated|Estimated|Converted|Generated|Shifted|Pasted"
    "|Scaled|Summed|Copied"
)
_OPENING = re.compile(
    r"(?:[\w-]+: |Overall, |Finished generating examples, |Done [a-z ]+; )?"
    rf"(?i:{_VERBS})\b[^\d.]{{0,70}}? (\d+)(?=[ ,.;]|$)"
)
_FAILED = re.compile(
    r"(?:errors on|failed for) (\d+)"
    r"|\b(\d+) (?:with (?:no |other )?(?:errors|[a-z_]+\b)|(?:files )?had errors|failed (?:due|for other)|failures)"
)


class Tally(NamedTuple):
    """What one line counts. Some programs sum up in two."""

    done: int | None = None
    lost: int | None = None
    tried: int | None = None  # done, or found too short; printed also on the way out after an error


def read_tally(program: str, body: str, is_warning: bool = False) -> Tally | None:
    if len(body) > _LONGEST:
        return None
    row = row_of(program)
    for pattern in row.tallies if row else ():
        if match := _compiled(pattern).match(body):
            return _counted(re.findall(r"{(\w+)}", pattern), match.groups())
    may_count_losses = (
        any("{lost}" in p or "{total}" in p for p in row.tallies) if row else not _NOT_LOSSES.search(program)
    )
    return _guess(body) if may_count_losses and not is_warning else None


@functools.cache
def opening_words() -> str:
    """A pattern for the start of every tally, with which to find them among a log's lines."""
    first_words = {word for row in lines().values() for word in re.findall(r'(?<!\S)"([^\s"{]+)', row)}
    return "|".join([rf"(?:[\w-]+: )?(?i:{_VERBS})", r"\d", *sorted(map(re.escape, first_words))])


@functools.lru_cache(maxsize=256)
def _compiled(pattern: str) -> re.Pattern[str]:
    words = (".*?" if w == "*" else r"(?<!\d)(\d{1,18})" if w[0] == "{" else re.escape(w) for w in pattern.split())
    return re.compile(" *".join(words))


def _counted(roles: list[str], numbers: tuple[str, ...]) -> Tally:
    counts: dict[str, int] = {}
    for role, number in zip(roles, numbers, strict=True):
        counts[role] = counts.get(role, 0) + int(number)
    if (total := counts.pop("total", None)) is not None:
        counts["lost" if "done" in counts else "done"] = total - sum(counts.values())
    return Tally(**counts)


def _guess(body: str) -> Tally | None:
    if match := _OUT_OF.match(body):
        return Tally(int(match[1]), int(match[2]) - int(match[1]))
    match = _OPENING.match(body)
    if not match:
        return None
    failed = [int(first or second) for first, second in _FAILED.findall(body, match.end())]
    return Tally(int(match[1]), sum(failed)) if failed or body.startswith("Copied") else None

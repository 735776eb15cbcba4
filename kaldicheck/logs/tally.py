"""Reads the line with which a Kaldi program sums up how many records it did and did not manage."""

import re

# These count as errors what they write all the same, or leave records out by design.
_NOT_LOSSES = re.compile(
    r"subset|lattice-(?:copy|determinize|align|minimize|push|difference|union|interp|oracle)|compare-|analyze-"
    r"|fsttablecompose|compute-wer|normalize-egs"
)
_OUT_OF = re.compile(r"(?:Done|Successfully processed) (\d+) (?:lines )?out of (\d+)")
_VERBS = (
    "Done|Applied|Processed|Decoded|Succeeded|Successfully|Accumulated|Estimated|Converted|Generated|Shifted|Pasted"
    "|Scaled|Summed|Copied"
)
OPENING_WORDS = f"{_VERBS}|Overall, |Finished generating"
_OPENING = re.compile(
    r"(?:[\w-]+: |Overall, |Finished generating examples, |Done [a-z ]+; )?"
    rf"(?i:{_VERBS})\b[^\d.]{{0,70}}? (\d+)(?=[ ,.;]|$)"
)
_FAILED = re.compile(
    r"(?:errors on|failed for) (\d+)"
    r"|\b(\d+) (?:with (?:no |other )?(?:errors|[a-z_]+\b)|(?:files )?had errors|failed (?:due|for other)|failures)"
)


def read_tally(program: str, body: str) -> tuple[int, int] | None:
    """The records done and failed, if this line is the program's closing tally."""
    if len(body) > 400 or _NOT_LOSSES.search(program):
        return None
    if match := _OUT_OF.match(body):
        return int(match[1]), int(match[2]) - int(match[1])
    match = _OPENING.match(body)
    if not match:
        return None
    failed = [int(first or second) for first, second in _FAILED.findall(body, match.end())]
    return (int(match[1]), sum(failed)) if failed or body.startswith("Copied") else None

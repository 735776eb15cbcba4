"""The form of one catalogue entry."""

from typing import NamedTuple

from kaldicheck.codes import Code
from kaldicheck.printed import Role


class Entry(NamedTuple):
    """A kind of message. The tests hold every entry to its two examples."""

    kind: str
    role: Role
    code: Code | None
    pattern: str  # searched in the line, after Kaldi's heading; its named groups become the message's fields
    matches: str
    rejects: str
    meaning: str | None = None  # follows the program's name; {field} is filled in
    advice: str | None = None  # {field} is filled in, quoted for a shell
    context: str | None = None  # for a message too common to tell alone: must be found in it, or shortly before it
    leaves_one_cause: bool = True  # False if `meaning` is only the usual reason for this message

"""Exception lines that several processes printed to one stream at the same time.

Unbuffered Python writes the module, the class, the colon, the words and the line end one by one, so two jobs that die
together give lines such as `ValueErrorValueError: : bad rowbad row`.
"""

import re
from typing import NamedTuple

_NAME = r"(?:[A-Z][a-z\d]*)*?(?:Error|Exception)"
# Not one in a sentence or a line of source code, which may be glued on too.
_PRINTED_NAME = re.compile(rf"(?<!\w )(?<![A-Z])(?!(?<=[a-z])Error){_NAME}(?![a-z]*[(,)])")
_RAISE = re.compile(rf" *raise [\w.]*{_NAME}(?:\(.*?\)(?=$|[A-Z:]|raise|  )|$)?")
_CARETS = re.compile(r"^[ ~^]+")
_MODULE = re.compile(r"(?:[a-z_]\w*\.)*")
_SHORTEST_REPEAT, _SURE_REPEAT, _LONGEST_LINE = 3, 20, 2000  # characters


class Printed(NamedTuple):
    name: str  # of the class
    line: str  # as one process would have printed it
    processes: int  # that began their exception on this line


def exception_in(text: str) -> Printed | None:
    """The exception on a line that may hold pieces from other processes too."""
    text = _RAISE.sub("", text[:_LONGEST_LINE])
    found = _PRINTED_NAME.search(text)
    if not found:
        return None
    name, before, after = found[0], text[: found.start()], text[found.end() :]
    rest, others = re.subn(rf"(?<!\w ){name}|{name}(?! )", "", after)  # "Caught KeyError in" is a message's own
    module = before if _MODULE.fullmatch(before) and not others else ""
    words = first_words(rest)
    return Printed(name, f"{module}{name}: {words}".rstrip() if words or ":" in rest else module + name, 1 + others)


def first_words(text: str) -> str:
    """Up to where the words of a second process start."""
    words = _CARETS.sub("", _RAISE.sub("", text)).strip(": ")
    start = words[: min(len(words) // 2 - 1, _SURE_REPEAT)]
    again = words.find(start, _SHORTEST_REPEAT) if len(start) >= _SHORTEST_REPEAT else -1
    return words[:again].rstrip(": ") if again > 0 else words

"""Which file a shell script reads the value of an option from, as in `n=$(cat $dir/num); program --n=$n`."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

_CAT = r"\"?(?:\$\(|`)\s*(?:cat\s+|<\s*)(?P<file>[^\s)`;|]+)"
_VARIABLE = r"\$\{?(?P<variable>\w+)\}?"
_MAX_DEPTH = 3


def empty_options(argv: Sequence[str]) -> list[str]:
    """The names of the options that have an empty value, also inside the commands of its arguments."""
    joined = [name for word in argv for name in re.findall(r"(?<!\S)(--[\w.-]+)=(?!\S)", word)]
    return joined + [word for word, value in pairwise(argv) if word.startswith("--") and not value]


def files_pasted_into(option: str, text: str, directories: Sequence[str]) -> list[str]:
    """The paths that it may be. A variable that starts a path may stand for any of the directories."""
    files = []
    for use in re.finditer(rf"(?<![\w-]){re.escape(option)}[= ](?:{_CAT}|\\?\"?{_VARIABLE})", text):
        reads = re.finditer(rf"(?<![\w-]){use['variable']}={_CAT}", text) if use["variable"] else [use]
        files += [path for read in reads for path in _expansions(read["file"], text, directories)]
    return list(dict.fromkeys(files))


def _expansions(word: str, text: str, directories: Sequence[str], depth: int = 0) -> Iterator[str]:
    word = word.replace('"', "")
    if not (start := re.match(_VARIABLE, word)):
        yield word
        return
    values = re.findall(rf"(?<![\w-]){start['variable']}=([^\s;]+)", text) if depth < _MAX_DEPTH else []
    assigned = [path for value in values for path in _expansions(value, text, directories, depth + 1)]
    yield from (directory + word[start.end() :] for directory in dict.fromkeys([*assigned, *directories]))

"""Just enough reading of C++ to follow a name from Kaldi's option parser to the call that opens it."""

import re

STRING = r'"(?:[^"\\]|\\.)*"'
_COMMENT = re.compile(rf"({STRING}|'(?:[^'\\]|\\.)')|//[^\n]*|/\*.*?\*/", re.DOTALL)
_NOT_TYPES = frozenset({"return", "delete", "else", "new", "const", "if"})


def normalized(source: str) -> str:
    """On one line, without comments and namespaces, and with adjacent string literals joined."""
    code = _COMMENT.sub(lambda match: match[1] or " ", source)
    code = re.sub(r"\b(?:kaldi|fst|std|nnet[123]|chain|rnnlm|discriminative)::", "", re.sub(r"\s+", " ", code))
    joined = re.sub(rf"'\"'|{STRING}(?: ?{STRING})*", lambda match: re.sub(r'(?<=[^\\])" ?"(?=.)', "", match[0]), code)
    return re.sub(rf"({STRING})|(\() | (\))", lambda match: match[1] or match[2] or match[3], joined)


def without_strings(code: str) -> str:
    """The same length, so that positions carry over."""
    return re.sub(rf"'(?:[^'\\]|\\.)'|{STRING}", lambda match: '"' + "_" * (len(match[0]) - 2) + '"', code)


def type_of(name: str, code: str, before: int) -> str:
    """The type in the nearest declaration of a variable."""
    declaration = re.compile(
        rf"(?:^ ?|const )(\w+(?: ?<[^()=]*>)?)[ *&]+(?:\*?\w+(?:\([^()]*\)| = [^,]*)?, ?)*\*?{name}\b ?(?:[,(=)]|$)"
    )
    statements = (statement for statement in reversed(re.split(r"[;{}]", code[:before])) if name in statement)
    types = (match[1] for statement in statements if (match := declaration.search(statement)))
    return next((found for found in types if found not in _NOT_TYPES), "")


def block_around(position: int, bare: str) -> tuple[int, int]:
    """The innermost pair of braces around a position, in code without strings."""
    return _unmatched(bare, range(position, -1, -1), "{", "}"), _unmatched(bare, range(position, len(bare)), "}", "{")


def _unmatched(bare: str, positions: range, wanted: str, other: str) -> int:
    depth = 0
    for position in positions:
        depth += (bare[position] == other) - (bare[position] == wanted)
        if depth < 0:
            return position
    return positions[-1]

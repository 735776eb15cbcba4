"""Finds the commands that the package's advice holds, in its source. A value that is filled in becomes {}."""

import ast
import re

from support import ROOT

from kaldicheck.logs.messages.lookup import ENTRIES

_TOOLS = r"sed|rm|mv|cp|ln|chmod|mkdir|echo|printf|export|gzip|iconv|perl|awk|tr|touch|truncate|LC_ALL=C|fst\w+"
_CLOSING = re.compile(rf"(?:^|: )((?:{_TOOLS}|(?:utils|steps)/\S+)[ {{][^`]*(?:\}}|SCRIPT)[^`]*)$")


def _texts(tree):
    inner = {id(node.value) for node in ast.walk(tree) if isinstance(node, ast.Expr)}  # docstrings
    inner |= {id(part) for node in ast.walk(tree) if isinstance(node, ast.JoinedStr) for part in node.values}
    for node in ast.walk(tree):
        if id(node) in inner:
            continue
        if isinstance(node, ast.JoinedStr):
            yield "".join(
                p.value if isinstance(p, ast.Constant) else f"{{{ast.unparse(p.value)}}}" for p in node.values
            )
        elif isinstance(node, ast.Constant) and isinstance(node.value, str) and "(?" not in node.value:
            yield node.value


def _advice():
    """The catalogue is asked, since its source also has examples of what programs print."""
    yield from filter(None, (entry.advice for entry in ENTRIES))
    for path in sorted((ROOT / "kaldicheck").rglob("*.py")):
        if path.parent.name != "messages":
            yield from _texts(ast.parse(path.read_text()))


def _shape(command):
    return re.sub(r"\{[^{}]*\}", "{}", command)


def quoted_commands():
    """Those between backticks. One word alone is only the name of something."""
    return sorted(
        {_shape(found) for text in _advice() for found in re.findall(r"`([a-z][^`]*)`", text) if " " in found}
    )


def closing_commands():
    """Those that end a piece of advice, and repair a file."""
    return {_shape(match[1]) for text in _advice() if (match := _CLOSING.search(text))}

"""Cuts a shell script into simple commands, keywords included. It runs nothing and never fails.

`kaldi/shell.py` reads the pipelines of one command line; a script also has comments, here-documents and conditions.
"""

import re
from dataclasses import dataclass, field

_TOKEN = re.compile(
    r"""(?P<skipped>\\\n|\#[^\n]*)|(?P<arithmetic>\(\([^\n]{0,500}\)\))"""
    r"""|<<-?[ \t]*['"\\]?(?P<here>[A-Za-z_]\w*)['"]?"""
    r"""|(?P<operator>\|\||&&|\|&|;;|[<>$]\((?!\()|[|;()`\n]|&(?!>))"""
    r"""|(?P<redirection>\d?[<>]&[\d-]+|&?\d?(?:>[>&|]?|<{1,3}))"""
    r"""|(?P<word>\[\[\s.{0,500}?\s\]\]|(?:[^\s|;&()<>'"\\$`]+|\\[^\n]|'[^']*'?|"(?:[^"\\]+|\\.)*"?"""
    r"""|\$\{[^}\n]{0,500}\}|\$\[[^\]\n]{0,500}\]|\$\(\([^\n]{0,500}?\)\)|\$(?!\()|\\\n(?=\S))+)""",
    re.DOTALL,
)
SUBSTITUTION = "$?"  # stands for the output of a command, in the words of the command around it


@dataclass
class Statement:
    words: list[str] = field(default_factory=list)  # as written, with their quotes
    line: int = 0
    after: str = ";"  # the operator before it
    written: list[str] = field(default_factory=list)  # the files that it is redirected to


def statements(script: str) -> list[Statement]:
    """A subshell is given as "{" and "}", the head of a function as "function NAME", and no pattern of a `case`."""
    reader, position = _Reader(), 0
    here_marks: list[str] = []
    while token := _TOKEN.search(script, position):
        reader.line += script.count("\n", position, token.start())
        position = token.end()
        is_joined = token.start() > 0 and not script[token.start() - 1].isspace()
        if token["here"]:
            here_marks.append(token["here"])
        elif token["redirection"]:
            reader.is_target = not re.search(r"&[\d-]", token[0])
        elif token["word"] or token["arithmetic"]:
            reader.word(token[0], is_joined)
        elif token[0] == "(" and script.startswith(")", position):
            position += 1
            reader.empty_brackets()
        elif token["operator"]:
            reader.operator(token[0], is_joined)
        while here_marks and token[0] == "\n":
            end = re.compile(rf"^\t*{here_marks.pop(0)}$", re.MULTILINE).search(script, position)
            position = end.end() if end else len(script)
        reader.line += script.count("\n", token.start(), position)
    reader.end(";")
    return reader.done


class _Reader:
    def __init__(self) -> None:
        self.done: list[Statement] = []
        self.line = 1
        self.is_target = False  # whether the next word is that of a redirection
        self._current = Statement()
        self._outer: list[tuple[str, Statement]] = []  # each open bracket, and what it interrupted
        self._in_pattern = False

    def end(self, operator: str) -> None:
        if self._current.words:
            self.done.append(self._current)
        self._current = Statement(after=operator)

    def word(self, word: str, is_joined: bool) -> None:
        words = self._current.words
        self._in_pattern &= word != "esac"
        if self.is_target:
            self._current.written.append(word)
        elif is_joined and words and (word == SUBSTITUTION or words[-1].endswith(SUBSTITUTION)):
            words[-1] += word
        elif word == "in" and words[-2:-1] == ["case"]:
            self.end(";")
            self._in_pattern = True
        elif not self._in_pattern and self._opener != "=(":
            words.append(word)
            self._current.line = self._current.line or self.line
            if words in (["then"], ["else"], ["do"]):  # before any substitution on the same line
                self.end(";")
        self.is_target = False

    def empty_brackets(self) -> None:
        words = self._current.words
        if words and not words[-1].endswith("="):
            words[:] = ["function", words[-1]]
            self.end(";")

    @property
    def _opener(self) -> str | None:
        return self._outer[-1][0] if self._outer else None

    def operator(self, operator: str, is_joined: bool) -> None:
        words = self._current.words
        if self._in_pattern:
            self._in_pattern = operator != ")"
        elif operator == "(" and not (words and words[-1].endswith("=")):
            self.word("{", False)
            self.end(";")
            self._outer.append((operator, Statement()))
        elif operator.endswith("(") or (operator == "`" and self._opener != "`"):
            self.word(SUBSTITUTION, is_joined)
            self._outer.append(("=(" if operator == "(" else operator, self._current))
            self._current = Statement(after=self._current.after)
        elif operator in (")", "`") and self._outer:
            self.end(";")
            opener, self._current = self._outer.pop()
            if opener == "(":
                self.word("}", False)
        elif words or operator != "\n":
            self.end(operator)
            self._in_pattern = operator == ";;"

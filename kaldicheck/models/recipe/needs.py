"""What a shell script needs in order to run: other scripts, programs, launchers, configs and CUDA.

Each need says whether it is certain with the options that the script is given, or lies on a branch that may not be
taken. A branch that those options rule out has no needs.
"""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from kaldicheck.kaldi.programs import LAUNCHERS, is_known_program
from kaldicheck.kaldi.shell import split_words
from kaldicheck.models.recipe.branches import Branches, Runs
from kaldicheck.models.recipe.statements import Statement, statements

NeedKind = Literal["run", "read", "source", "launcher", "config", "cuda", "gpu-option"]

_BUILTINS = frozenset(
    split_words(
        ". : [ alias bg break builtin cd command continue declare disown echo eval exit export false getopts hash "
        "jobs kill let local mapfile popd printf pushd pwd read readarray readonly return set shift shopt source "
        "test trap true type typeset ulimit umask unalias unset wait"
    )
)
_INTERPRETER = re.compile(r"bash|sh|perl|python[\d.]*")
_ASSIGNMENT = re.compile(r"(\w+)(\+?|\[.*?\])=(.*)", re.DOTALL)
_VARIABLE = re.compile(r"\$(\w+)|\$\{(\w+)\}")
_LAUNCHER_VARIABLE = re.compile(r"\$\{?(\w+_cmd)\b(?!:?[-=+])")
_PLAIN = re.compile(r"[\w./+][\w./+-]*")
_CONFIG = re.compile(r"(?:--[\w-]*config=)?((?:\./)?conf/[\w./-]+\.conf(?:ig)?)")
_IN_PIPE = re.compile(r"""(?:\b(?:ark|scp)[,a-z]*:|\||(?:^|=)["'])\s*([a-z][\w-]+)((?:\s+--[\w=.-]+)*)(?=\s)""")
_NOT_YET_MADE = re.compile(r"\[+ ! -[defs] +([\w./+-]+) \]+")
_SETUP_FILES = ("path.sh", "cmd.sh", "parse_options.sh")


@dataclass(frozen=True)
class Need:
    kind: NeedKind
    name: str
    line: int
    is_certain: bool
    arguments: tuple[str, ...] = ()


@dataclass
class ScriptNeeds:
    arguments: tuple[str, ...]
    exists: Callable[[str], bool]  # for steps that are left out once their output is there
    needs: list[Need] = field(default_factory=list)
    defined: set[str] = field(default_factory=set)  # functions, variables, and links that it makes
    _values: dict[str, str] = field(default_factory=dict)  # of the variables that are known
    _branches: Branches = field(default_factory=Branches)
    _line: int = 0
    _has_moved: bool = False  # to another directory or PATH, so that names can no longer be looked up

    def read(self, script: str) -> "ScriptNeeds":
        branches = self._branches
        for statement in statements(script):
            self._line = statement.line
            self.defined.update(map(os.path.basename, statement.written))
            if statement.words[0] in ("function", "for", "select"):
                for name in statement.words[1:2]:
                    self._assign(name, None)
            words = branches.start_statement(statement.words, statement.after)
            for kind, name in sorted(branches.on_every_branch):
                self._add(kind, name)
            branches.on_every_branch.clear()
            if words[:1] == ["exit"] and branches.runs and len(branches.blocks) == 1:
                break
            if words and branches.runs is not False:
                self._command(words)
            if words:
                branches.end_statement(self._succeeds(words, statement), statement.after)
        return self

    def _succeeds(self, words: list[str], statement: Statement) -> Runs:
        """For an `if` or an "&&" that follows this command."""
        name, is_negated = self._expanded(words[0]), "!" in statement.words[: -len(words)]
        block = self._branches.innermost
        if block.in_condition:
            is_probe = name in ("which", "hash", "type", "cuda-compiled") or words[:2] == ["command", "-v"]
            is_alone = statement.words[0] == "if"
            block.lacking = self._expanded(words[-1]) if is_probe and is_negated and is_alone else None
        if name in ("true", "false"):
            return (name == "true") != is_negated
        if name.startswith(("[", "((")):
            test = " ".join(map(self._expanded, words))
            output = _NOT_YET_MADE.fullmatch(test)
            return "stage" in "".join(words) or (output and not self.exists(output[1])) or None
        is_step = not block.in_condition and ("/" in name or is_known_program(name))
        return ((name in self.defined or is_step) and not is_negated) or None

    def _expanded(self, word: str) -> str:
        text = _VARIABLE.sub(lambda match: self._values.get(match[1] or match[2], match[0]), word)
        return text.replace('"', "").replace("'", "").replace("\\\n", "")

    def _assign(self, name: str, value: str | None) -> None:
        self.defined.add(name)
        self._values.pop(name, None)
        self._has_moved |= name == "PATH"
        is_in_loop = any(block.keyword in ("for", "while") for block in self._branches.blocks)
        if value and self._branches.runs and not is_in_loop and _PLAIN.fullmatch(value):
            self._values[name] = value

    def _add(self, kind: NeedKind, name: str, arguments: list[str] | None = None) -> None:
        is_certain = bool(self._branches.runs and not self._has_moved)
        if self._branches.chain and (kind == "config" or is_known_program(name)):
            self._branches.innermost.needs.add((kind, name))
        self.needs.append(Need(kind, name, self._line, is_certain, tuple(arguments or ())))

    def _command(self, words: list[str]) -> None:
        if words[0] not in ("echo", "printf"):
            for word in words:
                for name, options in _IN_PIPE.findall(word) if "|" in word else []:
                    if not is_known_program(name):
                        continue
                    self._add("run", name, options.split())
                    for config in _CONFIG.findall(self._expanded(word)):
                        self._add("config", config)
                for name in _LAUNCHER_VARIABLE.findall(word) if not words[0].startswith("[") else []:
                    self._add("launcher", name)
        while words and (assignment := _ASSIGNMENT.fullmatch(words[0])):
            self._assign(assignment[1], None if assignment[2] else self._expanded(assignment[3]))
            words = words[1:]
        if words:
            self._call(list(map(self._expanded, words)))

    def _call(self, argv: list[str]) -> None:
        name, arguments = argv[0], argv[1:]
        block = self._branches.innermost
        if name == "exit" and block.lacking and _PLAIN.fullmatch(block.lacking):
            kind: NeedKind = "cuda" if block.lacking == "cuda-compiled" else "run"
            self.needs.append(Need(kind, block.lacking, self._line, bool(block.around and not self._has_moved)))
        elif name in ("cd", "pushd"):
            self._has_moved = True
        elif name in ("ln", "cp", "mv", "alias", "read"):
            self.defined.update(os.path.basename(word.rstrip("/")).partition("=")[0] for word in arguments)
        elif name in (".", "source") and arguments:
            self._source(arguments[0])
        elif re.fullmatch(r"\$\{?\w*cmd\}?", name) or os.path.basename(name) in LAUNCHERS:
            self._job(argv)
        elif name not in _BUILTINS and _PLAIN.fullmatch(name):
            self._add("cuda" if name == "cuda-gpu-available" else "run", name, arguments)
            if _INTERPRETER.fullmatch(name) and arguments and _PLAIN.fullmatch(arguments[0]):
                self._add("read", arguments[0], arguments[1:])
            for match in filter(None, map(_CONFIG.fullmatch, arguments)):
                if "/" in name or is_known_program(name):
                    self._add("config", match[1])
            if re.search(r"steps/nnet3/(?:chain/)?train\w*\.py", name) and _asks_for_gpu(arguments):
                self._add("gpu-option", name)

    def _source(self, name: str) -> None:
        if _PLAIN.fullmatch(name):
            self._add("source", name)
        else:
            self._has_moved = True
        if os.path.basename(name) == "parse_options.sh":
            self._take_options()
        elif os.path.basename(name) not in _SETUP_FILES:
            self._values.clear()

    def _take_options(self) -> None:
        words = list(self.arguments)
        while len(words) > 1 and words[0].startswith("--"):
            self._assign(words[0][2:].replace("-", "_"), words[1])
            del words[:2]
        if words and re.search(r"\$.*(?:@|\*|opt|arg)", words[0]):  # more options, but which?
            self._values.clear()

    def _job(self, argv: list[str]) -> None:
        """The commands that a launcher runs follow the name of the log."""
        if _PLAIN.fullmatch(argv[0]):
            self._add("run", argv[0])
        start = next((index + 1 for index, word in enumerate(argv) if word.endswith(".log")), len(argv))
        command: list[str] = []
        for word in [*argv[start:], ";"]:
            if word.replace("\\", "") not in ("|", ";", "&&"):
                command.append(word)
            elif command:
                self._call(command)
                command = []


def _asks_for_gpu(arguments: list[str]) -> bool:
    """Kaldi's Python trainers do, unless they are told otherwise."""
    text = " ".join(arguments)
    value = re.search(r"--use-gpu[= ](\S+)", text)
    return value[1] in ("yes", "true", "wait") if value else not re.search(r"(?<![=\S])\$\S*(?:@|opt)", text)

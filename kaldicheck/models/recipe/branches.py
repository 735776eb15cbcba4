"""Whether the statements of a shell script run: certainly, never, or perhaps."""

from dataclasses import dataclass, field
from typing import Any

Runs = bool | None  # None: perhaps

_OPENERS = ("if", "while", "until", "for", "select", "case", "{")
_CLOSERS = ("fi", "done", "esac", "}")
_PREFIXES = ("!", "then", "do", "time", "exec", "nohup", "export", "local", "declare", "readonly")


@dataclass
class Block:
    keyword: str
    around: Runs  # whether the block as a whole is reached
    taken: Runs = True  # whether, once it is, this branch of it runs
    reached: Runs = True  # whether no earlier branch of it does
    condition: Runs = True
    in_condition: bool = False
    lacking: str | None = None  # the program without which this branch is taken
    needs: set[Any] = field(default_factory=set)  # that this branch always has
    common: set[Any] | None = None  # that all its earlier branches have


def both(first: Runs, second: Runs) -> Runs:
    return False if first is False or second is False else first and second


class Branches:
    def __init__(self) -> None:
        self.blocks = [Block("script", True)]
        self.chain: Runs = True  # whether the commands before "&&" succeed
        self._before_pipe: Runs = True
        self.on_every_branch: set[Any] = set()  # the needs of an `if` that has just ended

    @property
    def innermost(self) -> Block:
        return self.blocks[-1]

    @property
    def runs(self) -> Runs:
        return both(both(self.innermost.around, self.innermost.taken), self.chain)

    def start_statement(self, words: list[str], after: str) -> list[str]:
        """Returns the words after its keywords. `after` is the operator before it."""
        if after == "||":
            self.chain = True if self.chain is False else None
        elif after == "|":
            self.chain = self._before_pipe
        elif after != "&&":
            self.chain = True
        for index, word in enumerate(words):
            if word == "function":
                self.blocks.append(Block("function", self.runs, None))
            elif index == 1 and words[0] == "function":
                continue  # its name
            elif word == "{" and self.innermost.keyword == "function":
                self.innermost.keyword = "{"
            elif word in _OPENERS:
                taken = both(self.chain, None) if word == "case" else self.chain
                self.chain = True
                self.blocks.append(Block(word, both(self.runs, taken), in_condition=word == "if"))
                if word in ("for", "select", "case"):
                    return []
            elif word in _CLOSERS:
                closed = self.blocks.pop() if self.blocks[1:] else self.innermost
                if closed.keyword == "else":
                    self.on_every_branch = closed.needs & (closed.common or set())
            elif word == "then" and self.innermost.in_condition:
                block = self.innermost
                block.taken, block.in_condition = both(block.taken, block.condition), False
            elif word in ("else", "elif") and self.innermost.keyword in ("if", "elif"):
                self._next_branch(word)
            elif word not in _PREFIXES:
                return words[index:]
        return []

    def _next_branch(self, keyword: str) -> None:
        last = self.blocks.pop()
        taken = both(last.reached, None if last.condition is None else not last.condition)
        common = last.needs if last.common is None else last.needs & last.common
        self.blocks.append(Block(keyword, last.around, taken, taken, in_condition=keyword == "elif", common=common))

    def end_statement(self, succeeds: Runs, after: str) -> None:
        self._before_pipe = self.chain
        self.chain = None if after == "||" else both(self.chain, succeeds)
        if self.innermost.in_condition:
            self.innermost.condition = self.chain

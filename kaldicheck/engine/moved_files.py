"""Finds a file again that the job has renamed since a stage wrote it."""

import contextlib
import os
from collections import deque
from collections.abc import Iterator

from kaldicheck.stages import Stage
from kaldicheck.supervise.observe import Signature, signature

_MOVES_KEPT = 1000


class MovedFiles:
    def __init__(self) -> None:
        self._moves: deque[tuple[str, list[str]]] = deque(maxlen=_MOVES_KEPT)  # where each `mv` ran, and its words

    def note(self, stage: Stage) -> None:
        if stage.program == "mv" and stage.executed and stage.cwd:
            self._moves.append((stage.cwd, stage.argv[1:]))

    def find(self, name: str, cwd: str, written: Signature) -> str | None:
        """Its name now, from `cwd`. None if it was changed or removed."""
        path = os.path.normpath(os.path.join(cwd, name))
        if signature(os.path.join(cwd, name)) == written:
            return name
        # A move to another file system keeps the size and the time, but not the inode.
        moved = (new for new in self._destinations(path) if (signature(new) or (0,))[1:] == written[1:])
        renamed = (new for new in _nearby(path, written[0]) if signature(new) == written)
        found = next(moved, None) or next(renamed, None)
        return found and found.removeprefix(cwd.rstrip("/") + "/")

    def _destinations(self, path: str) -> list[str]:
        places = [path]
        for cwd, words in list(self._moves):
            operands = [os.path.normpath(os.path.join(cwd, word)) for word in words if not word.startswith("-")]
            target = 0 if "-t" in words else -1
            destination = operands.pop(target) if operands else ""
            for source in operands:
                for rest in [place[len(source) :] for place in places if f"{place}/".startswith(f"{source}/")]:
                    new = destination + rest, os.path.join(destination, os.path.basename(source)) + rest
                    places += [place for place in new if place not in places]
        return places[1:]


def _nearby(path: str, inode: int) -> Iterator[str]:
    """Where a program other than `mv` may have put it: under another name, or one level up, or with its directory."""
    directory, rest = os.path.dirname(path), ""
    while not os.path.isdir(directory):
        directory, rest = os.path.dirname(directory), path[len(directory) :]
    for place in (directory, os.path.dirname(directory)):
        with contextlib.suppress(OSError):
            for entry in list(os.scandir(place)):
                if entry.inode() == inode or (rest and place == directory and entry.is_dir()):
                    yield entry.path + ("" if entry.inode() == inode else rest)

"""Checks a job's files for a diagnosis: each once, and only as the job saw it."""

import glob
import os
from collections.abc import Callable, Hashable
from typing import TypeVar, cast

from kaldicheck.host.environ import original_environ
from kaldicheck.models.context import Context
from kaldicheck.models.record import Checked, Checker
from kaldicheck.stages import Stage
from kaldicheck.supervise.observe import signature

_MAX_REMEMBERED = 200
_CLOCK_SKEW = 0.01
_Result = TypeVar("_Result")


class CheckedFiles:
    """What is known of files, for one stage. `memory` outlasts it, so that a hundred jobs cost one check."""

    def __init__(
        self, stage: Stage, kaldi_directory: str | None, until: float, deadline: float, memory: dict[Hashable, object]
    ) -> None:
        """A file that was written after `until` is not the one that the stage read."""
        environ = original_environ()
        environ = environ | {"PATH": _search_path(kaldi_directory, environ.get("PATH", os.defpath))}
        if libraries := environ.get("LD_LIBRARY_PATH"):  # an empty entry would load those of the job's directory
            environ["LD_LIBRARY_PATH"] = os.pathsep.join(filter(os.path.isabs, libraries.split(os.pathsep)))
        self.context = Context(stage.cwd, environ, deadline)
        self._until, self._memory = until + _CLOCK_SKEW, memory

    def is_as_read(self, path: str) -> bool:
        """Whether this is a regular file that has not changed since. Reading a pipe would take the job's data."""
        place = self.context.resolve(path)
        is_stream = os.path.abspath(place).startswith(("/dev/std", "/dev/fd/", "/proc/"))
        return not is_stream and os.path.isfile(place) and self.is_older(path, self._until)

    def is_unchanged(self, path: str) -> bool:
        """Of any path. One that is absent counts if its directory has not changed."""
        return self.is_older(path if self.context.exists(path) else os.path.dirname(path) or ".", self._until)

    def is_older(self, path: str, time: float) -> bool:
        place = self.context.resolve(path)
        try:
            return os.lstat(place).st_mtime <= time and (not os.path.exists(place) or os.stat(place).st_mtime <= time)
        except OSError:
            return False

    def check(self, checker: Checker, path: str) -> Checked:
        return self.once(checker, [path], lambda: checker(path, self.context))

    def once(self, question: Hashable, paths: list[str], answer: Callable[[], _Result]) -> _Result:
        """The answer is kept for as long as these files, or the files in these directories, stay the same."""
        key = question, self.context.cwd, self.context.environ["PATH"], *map(self._state, paths)
        if key not in self._memory:
            if self.context.out_of_time(paths[0]):
                raise TimeoutError(paths[0])
            if len(self._memory) >= _MAX_REMEMBERED:
                del self._memory[next(iter(self._memory))]
            self._memory[key] = answer()
        return cast("_Result", self._memory[key])

    def _state(self, path: str) -> Hashable:
        place = self.context.resolve(path)
        if not os.path.isdir(place):
            return path, signature(place)
        names = [*glob.glob("*", root_dir=place), *glob.glob("phones/*", root_dir=place)]
        return path, hash(frozenset((name, signature(os.path.join(place, name))) for name in names))


def _search_path(kaldi_directory: str | None, own: str) -> str:
    """A build from source has its programs in src/bin, src/gmmbin and so on. No relative entry leads to Kaldi's."""
    directories = [kaldi_directory] if kaldi_directory else []
    if kaldi_directory and os.path.isfile(os.path.join(source := os.path.dirname(kaldi_directory), "kaldi.mk")):
        directories = sorted(glob.glob(os.path.join(glob.escape(source), "*bin")))
    return os.pathsep.join([*directories, *filter(os.path.isabs, own.split(os.pathsep))])

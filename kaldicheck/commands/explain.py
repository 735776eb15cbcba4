"""Names the first failing stage from logs that already exist."""

import os
from collections.abc import Collection, Iterable, Mapping

from kaldicheck.engine.explanation import Explanation
from kaldicheck.findings import Report

Path = str | os.PathLike[str]


def explain(
    paths: Path | Iterable[Path],
    *,
    max_loss: float = 5.0,
    ignore: Collection[str] = (),
    origins: Mapping[str, str] | None = None,
) -> Report:
    """Read logs, the logs below directories, or "-" for standard input. Nothing that a log says is run.

    `origins` is as for `run`. Raises CannotCheck if a path cannot be read, or no log is found.
    """
    names = [os.fspath(name) for name in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    return Explanation(max_loss, ignore).report(names, origins or {})

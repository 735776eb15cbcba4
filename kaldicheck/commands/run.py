"""Run a command under supervision."""

import os
from collections.abc import Callable, Collection, Sequence

from kaldicheck.engine.live import LiveRun, Settings
from kaldicheck.findings import CannotCheck, Finding, Report, StageView
from kaldicheck.supervise.setup import Supervisor


def run(
    command: Sequence[str] | str,
    *,
    supervisor: Supervisor = "auto",
    max_loss: float = 5.0,
    ignore: Collection[str] = (),
    verify: bool = True,
    fail_fast: bool = False,
    stall: float = 600.0,
    kill_stalled: bool = False,
    relay: bool = True,
    on_start: Callable[[], None] | None = None,
    on_finding: Callable[[Finding], None] | None = None,
    on_pipeline: Callable[[list[StageView]], None] | None = None,
) -> Report:
    """Run a list of words, or a string for bash, and name the first stage that failed.

    The command's own status is in `facts["exit_code"]` or `facts["signal"]`. While it runs, signals to this process
    go to the command, unless another of its threads takes them. `on_start` is called once it runs; `on_finding` with
    what should not wait for the end, and `on_pipeline` with each pipeline that ends, both from another thread. Without
    `relay`, the command writes straight to a pipe or terminal on this process's stdout and stderr.
    """
    argv = command_words(command)
    if not argv:
        raise CannotCheck("there is no command to run")
    settings = Settings(max_loss, ignore, verify, fail_fast, stall, kill_stalled, on_finding, on_pipeline, relay=relay)
    return LiveRun(argv, settings).run(supervisor, on_start)


def command_words(command: Sequence[str] | str) -> list[str]:
    return [_shell(), "-c", command] if isinstance(command, str) else [os.fspath(word) for word in command]


def _shell() -> str:
    return "bash" if any(os.access(f"{place}/bash", os.X_OK) for place in os.get_exec_path()) else "/bin/sh"

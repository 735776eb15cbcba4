"""Run a command under supervision."""

import os
from collections.abc import Callable, Collection, Mapping, Sequence

from kaldicheck.engine.live import LiveRun, Settings
from kaldicheck.errors import CannotCheck
from kaldicheck.findings import Finding, Report, StageView
from kaldicheck.supervise.setup import Supervisor


def run(
    command: Sequence[str] | str,
    *,
    cwd: str | os.PathLike[str] | None = None,
    env: Mapping[str, str] | None = None,
    supervisor: Supervisor = "auto",
    max_loss: float = 5.0,
    ignore: Collection[str] = (),
    verify: bool = True,
    fail_fast: bool = False,
    stall: float = 600.0,
    kill_stalled: bool = False,
    relay: bool = True,
    journal: bool = False,
    notify: str | None = None,
    strict: bool = False,
    origins: Mapping[str, str] | None = None,
    on_start: Callable[[], None] | None = None,
    on_finding: Callable[[Finding], None] | None = None,
    on_pipeline: Callable[[list[StageView]], None] | None = None,
) -> Report:
    """Run a list of words, or a string for bash, and name the first stage that failed.

    The command's own status is in `facts["exit_code"]` or `facts["signal"]`. While it runs, signals to this process
    go to the command, unless another of its threads takes them. `on_start` is called once it runs; `on_finding` with
    what should not wait for the end, and `on_pipeline` with each pipeline that ends, both from another thread. Without
    `relay`, the command writes straight to a pipe or terminal on this process's stdout and stderr. `cwd` and `env`
    are as for `subprocess.run`; relative paths in the report start from `cwd`. With `strict`, `notify` is also told
    of a run that ends with warnings. `origins` gives, by flag, the file that set it, to be named if it hides a finding.
    """
    argv = command_words(command, env)
    if not argv:
        raise CannotCheck("there is no command to run")
    settings = Settings(
        max_loss, ignore, verify, fail_fast, stall, kill_stalled, on_finding, on_pipeline,
        relay=relay, journal=journal, notify=notify, strict=strict, cwd=_directory(cwd), environ=_environment(env),
        origins=origins,
    )  # fmt: skip
    return LiveRun(argv, settings).run(supervisor, on_start)


def command_words(command: Sequence[str] | str, env: Mapping[str, str] | None = None) -> list[str]:
    return [_shell(env), "-c", command] if isinstance(command, str) else [os.fspath(word) for word in command]


def _shell(env: Mapping[str, str] | None) -> str:
    return "bash" if any(os.access(f"{place}/bash", os.X_OK) for place in os.get_exec_path(env)) else "/bin/sh"


def _directory(cwd: str | os.PathLike[str] | None) -> str | None:
    if cwd is None:
        return None
    try:
        os.stat(os.path.join(cwd, "."))
    except OSError as error:
        raise CannotCheck(f"cannot run in {os.fspath(cwd)}: {error.strerror}") from error
    return os.path.realpath(cwd)


def _environment(env: Mapping[str, str] | None) -> dict[str, str] | None:
    """Else a failed exec would look like a command that was not found."""
    for name, value in (env or {}).items():
        if not (isinstance(name, str) and isinstance(value, str)) or not name or "=" in name or "\0" in name + value:
            raise CannotCheck(f"env: {name!r} with the value {value!r} cannot be in an environment")
    return None if env is None else dict(env)

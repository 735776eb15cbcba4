"""Submits jobs through a launcher, with supervision on their nodes, and sums up how they ended."""

import contextlib
import os
from collections.abc import Callable

from kaldicheck.cluster.record import read_record
from kaldicheck.cluster.wrapping import unspelled, wrapped
from kaldicheck.findings import Report
from kaldicheck.host.environ import original_environ
from kaldicheck.kaldi.launchers import LauncherCall
from kaldicheck.supervise.job import Job
from kaldicheck.supervise.signals import SignalState

_HEADER_BYTES = 1 << 20


def new_token() -> str:
    return os.urandom(6).hex()


def submit(call: LauncherCall, settings: list[str], max_loss: float, on_start: Callable[[], None]) -> Report:
    """Raises OSError or CannotFork if the launcher cannot be started. Its status is in `facts`, as for `run`."""
    token = new_token()
    with SignalState() as signals:
        job = Job(wrapped(call, token, settings), original_environ(), signals, {})
        job.release()
        on_start()
        status = job.wait()
    if job.exec_error:
        raise job.exec_error
    report = Report()
    with contextlib.suppress(Exception):  # nothing here may change the launcher's status
        report = _finished(call, token, max_loss, launcher_failed=status != 0)
    signal = os.WTERMSIG(status) if os.WIFSIGNALED(status) else None
    report.facts.update(exit_code=None if signal else os.WEXITSTATUS(status), signal=signal, stopped_for=None)
    return report


def _finished(call: LauncherCall, token: str, max_loss: float, launcher_failed: bool) -> Report:
    logs = call.logs
    if launcher_failed:
        telling = [log for log in logs if _is_of_call(log, token)]
    else:
        records = ((log, read_record(log, token)) for log in logs)
        telling = [log for log, record in records if record and Report(record.findings).verdict != "ok"]
    if not telling:
        return Report()
    from kaldicheck.engine.finished_jobs import FinishedJobs

    finished = FinishedJobs(max_loss, directory=os.getcwd())
    finished.read(telling)
    return Report(finished.findings(), facts={"jobs": len(logs), "failed_jobs": len(finished.failed_logs)})


def _is_of_call(log: str, token: str) -> bool:
    """A job that never started leaves the log of an earlier run in place."""
    with contextlib.suppress(OSError), open(log, "rb") as file:
        return f" call={token}" in unspelled(os.fsdecode(file.read(_HEADER_BYTES)))
    return False

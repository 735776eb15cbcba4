"""Supervises one job on the node where it runs, and keeps its record."""

import os
import time
from collections.abc import Callable

from kaldicheck.cluster.record import JobRecord, write_record
from kaldicheck.engine.job_usage import JobUsage
from kaldicheck.engine.live import LiveRun, Settings
from kaldicheck.findings import Report
from kaldicheck.kaldi.programs import is_shell
from kaldicheck.supervise import procfs
from kaldicheck.supervise.setup import Supervisor

_HEARTBEAT = 30.0


def new_record(call: str, job: int | None) -> JobRecord:
    deadline = os.environ.get("SLURM_JOB_END_TIME", "")
    record = JobRecord(call, os.uname().nodename, time.time(), time.time(), job)
    record.scheduler_id = os.environ.get("SLURM_JOB_ID") or os.environ.get("JOB_ID") or os.environ.get("PBS_JOBID")
    record.deadline = float(deadline) if deadline.isdecimal() else None
    return record


def keep_record(record: JobRecord, log: str | None = None) -> None:
    """The job's log is this process's stderr."""
    log = log or procfs.link("self", "fd/2")
    record.updated = time.time()
    if procfs.is_file(log):
        write_record(record, log)


def run_job(
    argv: list[str],
    record: JobRecord,
    settings: Settings,
    supervisor: Supervisor,
    on_start: Callable[[], None],
) -> Report:
    log = procfs.link("self", "fd/2")

    def keep() -> None:
        keep_record(record, log)

    def keep_up() -> None:
        # A scheduler leaves no time between its signal and its kill, so news is written as it comes.
        stages = live_run.session.open_stages.live_stages()
        running = list(dict.fromkeys(stage.program for stage in stages if not is_shell(stage.argv)))[:20]
        is_due = time.time() > record.updated + _HEARTBEAT or (running and not record.running)
        if is_due or len(live_run.news) > len(record.findings):
            record.running, record.findings = running, list(live_run.news)
            keep()

    usage = JobUsage()
    live_run = LiveRun(argv, settings._replace(on_tick=keep_up, process_observer=usage))
    keep()
    report = live_run.run(supervisor, on_start)
    interruption = live_run.session.job.signals.interrupted if report.facts["interrupted"] else None
    if interruption:
        record.signal, record.findings = interruption[0], list(live_run.news)
    elif report.facts["supervisor"] == "none":
        record.unsupervised = True
    else:
        record.finished, record.running, record.findings = True, [], report.findings
        record.cpu_seconds, record.peak_memory = usage.totals(saw_all=report.facts["supervisor"] == "trace")
    keep()
    return report

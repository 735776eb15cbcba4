"""The pipe health of the Kaldi pipelines on this host, from one look. It only reads /proc."""

import math
import os
import time
from dataclasses import dataclass, field

from kaldicheck import codes
from kaldicheck.findings import Finding
from kaldicheck.host.mounts import kernel_number, kernel_text
from kaldicheck.host.pipelines import Pipelines, Stall
from kaldicheck.host.processes import Process, ProcessTable
from kaldicheck.host.waits import Blocked, Wait, task_directories
from kaldicheck.kaldi.programs import SHELLS
from kaldicheck.units import counted

_SECOND_LOOK = 0.5  # seconds; a CPU limiter stops and continues a process many times a second
_LONGEST_TRACER_STOP = 30
_PROCESSOR_FIELD = 36


@dataclass
class PipeHealth:
    stages: int = 0
    unseen: int = 0  # stages of which we cannot tell whether they are stuck
    findings: list[Finding] = field(default_factory=list)


class _IdleClock:
    """How long ago a process last ran, from the scheduler's own record. Moves the caller between CPUs."""

    def __init__(self, table: ProcessTable) -> None:
        self._now: dict[int, int | None] = {}
        # That this check runs, and that a shell has just started it, is no sign of life in a pipeline.
        me = table.by_pid.get(os.getpid())
        ourselves = [*table.ancestors(me), me] if me else []
        ourselves += [process for process in table if me and process.parent == me.parent]
        self._idle: dict[int, float | None] = {process.pid: math.inf for process in ourselves if not process.is_kaldi}

    def seconds(self, process: Process) -> float | None:
        if process.pid not in self._idle:
            times = [self._thread_seconds(task) for task in task_directories(process)]
            known = [seconds for seconds in times if seconds is not None]
            self._idle[process.pid] = min(known, default=0.0) if len(known) == len(times) else None
        return self._idle[process.pid]

    def at_least(self, process: Process) -> float:
        return self.seconds(process) or 0.0

    def _thread_seconds(self, task: str) -> float | None:
        fields = kernel_text(f"{task}/stat").rpartition(") ")[2].split()
        if not fields or fields[0] == "R":
            return 0.0
        last_ran = kernel_number(f"{task}/sched", "se.exec_start")
        now = self._clock_of(int(fields[_PROCESSOR_FIELD]))
        return max(now - last_ran, 0) / 1000 if now and last_ran else None

    def _clock_of(self, processor: int) -> int | None:
        """Each CPU's clock leaves out the time that it lost to interrupts and other guests, so read it there."""
        if processor not in self._now:
            allowed = os.sched_getaffinity(0)
            try:
                os.sched_setaffinity(0, {processor})
                self._now[processor] = kernel_number("/proc/thread-self/sched", "se.exec_start")
                os.sched_setaffinity(0, allowed)
            except OSError:
                self._now[processor] = None
        return self._now[processor]


def pipe_health(table: ProcessTable, stall_seconds: float) -> PipeHealth:
    stages = [process for process in table if process.is_kaldi]
    clock, pipelines = _IdleClock(table), Pipelines(table, own_job=False)
    stalls = {stall.culprit: stall for stall in pipelines.stalls(clock.at_least, stall_seconds)}
    findings = [stall.finding() for stall in stalls.values()]

    holders = {stage: pipelines.holder(stage) for stage in stages}
    stopped = [holder for holder in dict.fromkeys(holders.values()) if holder.stopped and holder not in stalls]
    findings += _stop_findings(stopped, holders, table, clock)

    orphans = {line[-1]: line for stage in reversed(stages) if (line := _orphaned_line(stage, table))}
    findings += map(_orphan_finding, orphans.values())

    unseen = sum(stage.denied or clock.seconds(stage) is None for stage in stages)
    if unseen:
        message = f"could not tell whether {counted(unseen, 'Kaldi stage')} of {len(stages):,} move"
        advice = "other users' stages are open only to root, and the kernel must provide /proc/PID/sched"
        findings.append(Finding(codes.NOT_CHECKED, "note", message, advice, count=unseen))
    return PipeHealth(len(stages), unseen, findings)


def _stop_findings(
    stopped: list[Process], holders: dict[Process, Process], table: ProcessTable, clock: _IdleClock
) -> list[Finding]:
    """One stopped process is a fault at once. A job that was paused as a whole is none until it counts as stalled."""
    stopped = [process for process in stopped if process.state == "T" or clock.at_least(process) > _LONGEST_TRACER_STOP]
    paused = {
        process.group: process
        for process in stopped
        if all(other.stopped for other in table if other.group == process.group)
    }
    findings = []
    for group, process in paused.items():
        message = f"the job of {process.label} is paused"
        findings.append(
            Finding(codes.PAUSED, "note", message, f"`kill -CONT -- -{group}` lets it go on", process.view())
        )
    if alone := {process: process.progress for process in stopped if process.group not in paused}:
        time.sleep(_SECOND_LOOK)
        later = ProcessTable(process.pid for process in alone).by_pid
        for process, progress in alone.items():
            if (again := later.get(process.pid)) and again.stopped and again.progress == progress:
                waiting = [stage for stage, holder in holders.items() if holder is process and stage is not process]
                findings.append(Stall(process, Wait(Blocked.STOPPED), waiting, seconds=0).finding())
    return findings


def _orphaned_line(stage: Process, table: ProcessTable) -> list[Process]:
    """The stage and the shells and launchers that it runs under, if whoever started those is gone."""
    line = [stage]
    for parent in table.ancestors(stage):
        top = line[-1]
        if parent.session != top.session:
            # A child starts in its parent's session, and leaves it only by leading a new one.
            return line if top.session != top.pid else []
        if not (parent.is_kaldi or parent.program in SHELLS or parent.program == "run.pl") or parent.pid == 1:
            # In a container, process 1 both starts jobs and adopts them.
            return line if parent.pid == 1 and parent.program != "run.pl" and _lost_run_pl(line) else []
        line.append(parent)
    return []


def _lost_run_pl(line: list[Process]) -> bool:
    """run.pl forks a copy of itself for each job, and that copy pipes the job's text into a bare bash."""
    launchers, top = [process for process in line if process.program == "run.pl"], line[-1]
    fed = top.argv == ["bash"] and 0 in top.descriptors and top.descriptors[0].target.startswith("pipe:")
    return launchers[-1].is_a_copy if launchers else fed and line[0].view().log is not None


def _orphan_finding(line: list[Process]) -> Finding:
    stage = line[0]
    finding = Finding(
        codes.ORPHANED, "note", f"{stage.label} has outlived the process that started it", stage=stage.view()
    )
    # People leave `program &` behind on purpose; a job without its launcher is never meant.
    if _lost_run_pl(line):
        finding.severity = "warning"
        finding.message = f"{stage.label} is orphaned: the run.pl that started its job is gone"
        finding.advice = "end it before running that step again, or both will write the same files"
        finding.evidence = [f"log: {finding.stage.log}"] if finding.stage and finding.stage.log else []
    return finding

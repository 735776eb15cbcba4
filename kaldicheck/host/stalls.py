"""Watches a running command for pipelines that have stopped moving."""

import os
import time
from collections.abc import Iterable

from kaldicheck.findings import Finding
from kaldicheck.host.pipelines import Pipelines, Stall
from kaldicheck.host.processes import Process, ProcessTable
from kaldicheck.host.waits import Blocked

_Identity = tuple[int, int]


class StallWatch:
    """Call `poll` about every min(seconds / 4, 5) seconds."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        # A longer gap between polls means that we were suspended, and most likely the job with us.
        self._longest_step = 2 * min(seconds / 4, 5) + 1
        self._last_poll = time.monotonic()
        self._idle: dict[_Identity, tuple[object, float]] = {}  # the progress last seen, and for how long
        self._outsiders: list[int] = []
        self._reported: set[_Identity] = set()

    def reset(self) -> None:
        """Start counting afresh, as after Ctrl-Z."""
        self._idle.clear()

    def poll(self, pids: Iterable[int]) -> list[Finding]:
        """The stalls among these processes that no earlier call has returned."""
        job, outsiders = ProcessTable(pids), ProcessTable(self._outsiders)
        if all(process.stopped for process in job):  # paused as a whole
            self.reset()
            return []
        self._count_idle_time([*job, *outsiders])
        if all(self._idle_seconds(process) < self._seconds / 4 for process in job):
            return []
        # Look early, so that whoever feeds the job from outside has been watched by the time that it matters.
        stalls = Pipelines(job, own_job=True).stalls(self._idle_seconds, self._seconds / 4)
        stalls = [stall for stall in stalls if stall.culprit.identity not in self._reported]
        self._outsiders = []
        findings: dict[tuple[str, Blocked], Finding] = {}
        for stall in stalls:
            beyond = _beyond_the_job(stall)
            self._outsiders += [process.pid for process in beyond]
            if min([stall.seconds, *map(self._idle_seconds, beyond)]) >= self._seconds:
                self._reported.add(stall.culprit.identity)
                if same := findings.get(cause := (stall.culprit.program, stall.wait.on)):
                    same.jobs = (same.jobs or 1) + 1
                else:
                    findings[cause] = stall.finding()
        return list(findings.values())

    def _count_idle_time(self, processes: list[Process]) -> None:
        now = time.monotonic()
        step, self._last_poll = min(now - self._last_poll, self._longest_step), now
        before, self._idle = self._idle, {}
        for process in processes:
            progress, idle = before.get(process.identity, (None, 0.0))
            # "R" without CPU time is a process that a loaded machine has not served yet.
            moved = progress != process.progress or process.state == "R"
            self._idle[process.identity] = (process.progress, 0.0 if moved else idle + step)

    def _idle_seconds(self, process: Process) -> float:
        return self._idle.get(process.identity, (None, 0.0))[1]


def _beyond_the_job(stall: Stall) -> list[Process]:
    """Who is at the far end of a pipe that leaves the job, as in `sort big | kaldicheck run ...`."""
    if stall.deadlock or stall.wait.on not in (Blocked.PIPE_READ, Blocked.PIPE_WRITE) or not stall.wait.target:
        return []
    host, me = ProcessTable(), os.getpid()
    found = host.other_ends(stall.wait.target, writing=stall.wait.on is Blocked.PIPE_WRITE)
    for process in found:  # and further along that pipeline
        end = process.descriptors.get(0 if stall.wait.on is Blocked.PIPE_READ else 1)
        if end and end.target.startswith("pipe:"):
            found += [other for other in host.other_ends(end.target, end.writes) if other not in found]
    return [member for process in found if process.pid != me for member in host.family(process, without=me)]

"""`kaldicheck health`: disks, temporary directories, memory, limits and the pipelines that run on this host."""

import dataclasses
import os
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from kaldicheck import codes
from kaldicheck.findings import CannotCheck, Finding, Report
from kaldicheck.health.changes import compare
from kaldicheck.health.directories import Inspection, InspectionOptions
from kaldicheck.health.disks import (
    absolute_paths,
    deadline_after,
    place_facts,
    place_findings,
    place_lines,
    room_text,
)
from kaldicheck.health.pipes import PipeHealth, pipe_health
from kaldicheck.host.disk import temporary_directories
from kaldicheck.host.isolation import IsolatedTask, within
from kaldicheck.host.limits import Gauge, gauges, setting_findings
from kaldicheck.host.processes import ProcessTable
from kaldicheck.host.thresholds import parse_thresholds
from kaldicheck.units import counted, duration_text

_STATE_PATIENCE = 2.0  # seconds that the state file gets even if a dead mount has used up the timeout


@dataclass
class _Machine:
    gauges: list[Gauge] = field(default_factory=list)
    settings: list[Finding] = field(default_factory=list)
    pipes: PipeHealth | None = None


def check_health(
    paths: Iterable[str | os.PathLike[str]] = (),
    *,
    warning: str | None = None,
    critical: str | None = None,
    timeout: float = 10,
    stall: float = 600,
    state: str | os.PathLike[str] | None = None,
) -> Report:
    """Check `paths` (by default the working directory), the temporary directories and the host.

    `warning` and `critical` are the least free space, such as "10%", "20G" or "10%,20G". A pipeline counts as stuck
    after `stall` seconds. With `state`, that file remembers earlier checks, and `facts["changes"]` says what differs.
    """
    thresholds, deadline, checked = parse_thresholds(warning, critical), deadline_after(timeout), time.time()
    if not stall > 0:
        raise CannotCheck(f"the stall time must be above 0 seconds, not {stall:g}")
    temporary = absolute_paths(temporary_directories())
    wanted = {path: path in temporary for path in [*(absolute_paths(paths) or absolute_paths(["."])), *temporary]}

    task = IsolatedTask(lambda: _look_at_machine(stall))
    places = InspectionOptions(thresholds, deadline).places(wanted)
    machine = task.outcome(deadline).value or _Machine()

    findings = place_findings(places, thresholds, timeout) + _machine_findings(machine, timeout)
    summary = [line for place in places for line in place_lines(place)]
    summary += [f"{gauge.resource}: {gauge.text}" for gauge in machine.gauges]
    facts: dict[str, Any] = {
        "overview": _overview(places, machine.pipes),
        "disks": [place_facts(place, thresholds) for place in places],
        "limits": [_gauge_facts(gauge) for gauge in machine.gauges],
        "stages": {"running": machine.pipes.stages, "unseen": machine.pipes.unseen} if machine.pipes else None,
    }
    if state is not None:
        path, patience = os.fspath(state), max(deadline - time.monotonic(), _STATE_PATIENCE)
        try:
            comparison = within(patience, path, lambda: compare(path, places, findings, checked))
        except CannotCheck as error:
            findings.append(Finding(codes.NOT_CHECKED, "warning", f"cannot keep the state: {error}", path=path))
        else:
            findings += comparison.findings
            facts["changes"] = {"new": comparison.new, "recovered": comparison.recovered}
    return Report(findings, summary=summary, facts=facts)


def _look_at_machine(stall: float) -> Iterator[_Machine]:
    """In steps, since even a command line in /proc cannot be read while its process hangs on a dead mount."""
    machine = _Machine(settings=setting_findings())
    yield machine
    processes = ProcessTable()
    machine.gauges = gauges(processes)
    yield machine
    machine.pipes = pipe_health(processes, stall)
    yield machine


def _machine_findings(machine: _Machine, timeout: float) -> list[Finding]:
    findings = [*filter(None, (gauge.finding() for gauge in machine.gauges)), *machine.settings]
    if machine.pipes:
        return findings + machine.pipes.findings
    what = "the running pipelines" if machine.gauges else "memory, limits and the running pipelines"
    return [
        *findings,
        Finding(codes.NOT_CHECKED, "warning", f"could not look at {what} within {duration_text(timeout)}"),
    ]


def _overview(places: list[Inspection], pipes: PipeHealth | None) -> str:
    if not pipes:
        return room_text(places)
    unseen = f" ({pipes.unseen:,} not looked into)" if pipes.unseen else ""
    return f"{room_text(places)}, {counted(pipes.stages, 'Kaldi stage')} running{unseen}"


def _gauge_facts(gauge: Gauge) -> dict[str, object]:
    warning, critical = gauge.thresholds.floors(gauge.limit)
    return dataclasses.asdict(gauge) | {"warning_below": warning, "critical_below": critical}

"""The part of `health` that is about the host as a whole: memory, limits and running pipelines."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from kaldicheck import codes
from kaldicheck.findings import Finding
from kaldicheck.health.limits import inherited_limit_findings, use_findings
from kaldicheck.health.pipes import PipeHealth, pipe_health
from kaldicheck.host.limits import InheritedLimits, LimitUse, inherited_limits, limit_uses
from kaldicheck.host.process_table import ProcessTable
from kaldicheck.units import counted, duration_text


@dataclass
class MachineState:
    """It is filled in from the top; what follows a hang stays empty."""

    inherited: InheritedLimits | None = None
    uses: list[LimitUse] = field(default_factory=list)
    pipes: PipeHealth | None = None

    def limit_findings(self) -> dict[str, Finding]:
        """By the name of the limit."""
        return use_findings(self.uses) | (inherited_limit_findings(self.inherited) if self.inherited else {})

    def pipe_findings(self, timeout: float) -> list[Finding]:
        if self.pipes:
            return self.pipes.findings
        what = "the running pipelines" if self.uses else "memory, limits and the running pipelines"
        return [Finding(codes.NOT_CHECKED, "warning", f"could not look at {what} within {duration_text(timeout)}")]

    def stages_text(self) -> str | None:
        if not self.pipes:
            return None
        unseen = f" ({self.pipes.unseen:,} not looked into)" if self.pipes.unseen else ""
        return f"{counted(self.pipes.stages, 'Kaldi stage')} running{unseen}"


def inspect_machine(stall_seconds: float) -> Iterator[MachineState]:
    """In steps, since even a command line cannot be read while its process hangs on a dead mount."""
    machine = MachineState(inherited_limits())
    yield machine
    processes = ProcessTable()
    machine.uses = limit_uses(processes)
    yield machine
    machine.pipes = pipe_health(processes, stall_seconds)
    yield machine

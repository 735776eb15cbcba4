"""Reads what a stage writes from its own memory, by stopping it at system calls. The streams stay untouched.

Each stop costs the job some microseconds, so this is only for what can be had in no other way: the first record on a
pipe, and a stderr that leads to no file, relay or `tee`.
"""

import math
import os
import re
import struct
import time
from dataclasses import dataclass

from kaldicheck.stages import Stage
from kaldicheck.supervise import procfs
from kaldicheck.supervise.excerpt import HEAD, TAIL
from kaldicheck.supervise.history import History
from kaldicheck.supervise.tracer import ptrace

# The numbers of write and writev.
_WRITES = {"x86_64": (1, 20), "aarch64": (64, 66), "riscv64": (64, 66), "ppc64le": (4, 146)}.get(os.uname().machine)

# The script threw these words away, so they may not slow a stage that reads a large table.
_STOPS_IF_SILENCED = 20_000
_STOPS_FOR_A_SHAPE = 3_000
_SHAPE_BYTES = 4096
_REPEATS, _SECONDS_A_REPEAT = 4, 10.0
_MAX_PIPELINES = 10_000

# A log line as Kaldi built it, less the first bytes, which free() overwrites.
_LINE_IN_HEAP = rb"\(\):[\w./-]{1,60}\.(?:cc|h):\d{1,5}\) ([^\0\n]{1,1000})\n(?=\0)"


@dataclass(eq=False, repr=False)
class WantedWrites:
    """What is still wanted from one process, as numbers of stops, and what it has written to stderr so far."""

    stderr_stops: float = 0
    shape_stops: int = 0
    stderr: History | None = None

    def __bool__(self) -> bool:
        return bool(self.stderr_stops or self.shape_stops)

    def at_system_call(self, task: int, stage: Stage, stderr: str) -> None:
        """`stderr` is where that led as the program started. A shell writes `echo >&2` to descriptor 1."""
        try:
            call = ptrace.syscall_entry(task)
        except OSError:
            self.stderr_stops = self.shape_stops = 0
            return
        if call and _WRITES and call[0] in _WRITES:
            number, fd, address, size = call
            is_stderr = fd == 2 or (fd == 1 and not stage.is_kaldi and procfs.link(task, "fd/1") == stderr)
            if is_stderr and self.stderr_stops and self.stderr:
                self.stderr.add(_written(task, number, address, size, HEAD + TAIL))
            elif fd == 1 and self.shape_stops:
                stage.captured.first_output = _written(task, number, address, size, _SHAPE_BYTES)
                self.shape_stops = 0
        self.stderr_stops, self.shape_stops = max(0, self.stderr_stops - 1), max(0, self.shape_stops - 1)

    def collect(self, pid: int, stage: Stage) -> None:
        """If stepping ended early, Kaldi's last log lines are usually still in its heap."""
        captured = stage.captured
        if self.stderr:
            excerpt = self.stderr.since(0, stage.program if stage.is_kaldi else None)
            captured.stderr, captured.heard_all = excerpt.text, excerpt.is_complete and bool(self.stderr_stops)
        if stage.is_kaldi and not captured.heard_all and stage.signals.broken_pipe is None:
            lines = procfs.search_heap(pid, _LINE_IN_HEAP)[:100]
            captured.recovered = tuple(os.fsdecode(line).strip() for line in lines)


class SteppingPlan:
    """Shapes are rationed: each distinct pipeline is looked at once, and a repeat now and then."""

    def __init__(self) -> None:
        self._repeats = float(_REPEATS)
        self._refilled = time.monotonic()
        self._pipelines: set[int] = set()

    def for_stage(self, stage: Stage, parent: Stage | None, stderr_is_read_back: bool) -> WantedWrites:
        """For a process that has just forked or started a program."""
        wanted = WantedWrites()
        if _WRITES and not stderr_is_read_back and (stage.is_kaldi or not stage.streams.silenced):
            wanted.stderr, wanted.stderr_stops = History(), _STOPS_IF_SILENCED if stage.streams.silenced else math.inf
        if _WRITES and _pipes_matrices(stage) and self._takes_a_look(stage, parent):
            wanted.shape_stops = _STOPS_FOR_A_SHAPE
        return wanted

    def _takes_a_look(self, stage: Stage, parent: Stage | None) -> bool:
        pipeline = hash(re.sub(r"\d+", "", " ".join(stage.argv + (parent.argv if parent else []))))
        if pipeline not in self._pipelines and len(self._pipelines) < _MAX_PIPELINES:
            self._pipelines.add(pipeline)
            return True
        now = time.monotonic()
        self._repeats = min(_REPEATS, self._repeats + (now - self._refilled) / _SECONDS_A_REPEAT)
        self._refilled = now
        if self._repeats < 1:
            return False
        self._repeats -= 1
        return True


def _pipes_matrices(stage: Stage) -> bool:
    if not (stage.is_kaldi and stage.executed and stage.streams.stdout_pipe):
        return False
    from kaldicheck.kaldi.command import parse_command

    return parse_command(stage.argv).pipes_matrices


def _written(pid: int, number: int, address: int, size: int, limit: int) -> bytes:
    if _WRITES and number == _WRITES[0]:
        return procfs.memory(pid, address, min(size, limit))
    pieces = struct.iter_unpack("2Q", procfs.memory(pid, address, 16 * min(size, 16)))
    return b"".join(procfs.memory(pid, start, min(length, limit)) for start, length in pieces)[:limit]

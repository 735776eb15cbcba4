"""Reads what a stage writes from its own memory, by stopping it at system calls. The streams stay untouched.

Each stop costs the job some microseconds, so this is only for what can be had in no other way: the first record on a
pipe, and words that go to no file, relay or `tee`.
"""

import math
import os
import re
import struct
import time
from dataclasses import dataclass, field

from kaldicheck.stages import Stage
from kaldicheck.supervise import procfs
from kaldicheck.supervise.capture import Heard, Marks, is_shell_script
from kaldicheck.supervise.excerpt import HEAD, TAIL, Excerpt
from kaldicheck.supervise.history import History
from kaldicheck.supervise.observe import StreamTargets
from kaldicheck.supervise.tracer import ptrace

# The numbers of write and writev.
_WRITES = {"x86_64": (1, 20), "aarch64": (64, 66), "riscv64": (64, 66), "ppc64le": (4, 146)}.get(os.uname().machine)

# The script threw these words away, so they may not slow a stage that reads a large table.
_STOPS_IF_SILENCED = 20_000
_STOPS_FOR_A_SHAPE = 3_000
_SHAPE_BYTES = 4096
_REPEATS, _SECONDS_A_REPEAT = 4, 10.0
_MAX_PIPELINES = 10_000
_NOWHERE = StreamTargets("", "", "")

# A log line as Kaldi built it, less the first bytes, which free() overwrites.
_LINE_IN_HEAP = rb"\(\):[\w./-]{1,60}\.(?:cc|h):\d{1,5}\) ([^\0\n]{1,1000})\n(?=\0)"


@dataclass(eq=False, repr=False)
class WantedWrites:
    """What is still wanted from one process, as numbers of stops, and what it has written so far."""

    targets: StreamTargets = _NOWHERE  # where its streams led as it started
    texts: dict[str, History] = field(default_factory=dict)  # by target
    text_stops: float = 0
    shape_stops: int = 0

    def __bool__(self) -> bool:
        return bool((self.texts and self.text_stops) or self.shape_stops)

    def passes_over(self, task: int) -> bool:
        """Count a stop at a call that writes nothing, as the loader's hundreds do, if more stops are wanted."""
        if not ptrace.KNOWS_REGISTERS or not _WRITES or ptrace.syscall_number(task) in _WRITES:
            return False
        if self.shape_stops <= 1 and not (self.texts and self.text_stops > 1):
            return False
        self.text_stops, self.shape_stops = max(0, self.text_stops - 1), max(0, self.shape_stops - 1)
        return True

    def at_system_call(self, task: int, stage: Stage) -> None:
        try:
            call = ptrace.syscall_entry(task)
        except OSError:
            self.text_stops = self.shape_stops = 0
            return
        if call and _WRITES and call[0] in _WRITES:
            number, fd, address, size = call
            if self.text_stops and (text := self.texts.get(self._target_of(task, stage, fd))):
                text.add(_written(task, number, address, size, HEAD + TAIL))
            elif fd == 1 and self.shape_stops:
                stage.captured.first_output = _written(task, number, address, size, _SHAPE_BYTES)
                self.shape_stops = 0
        self.text_stops, self.shape_stops = max(0, self.text_stops - 1), max(0, self.shape_stops - 1)

    def _target_of(self, task: int, stage: Stage, fd: int) -> str:
        """A shell writes `echo >&2` to descriptor 1."""
        if fd == 1 and not stage.is_kaldi:
            return procfs.link(task, "fd/1")
        return self.targets.stderr if fd == 2 else ""

    def heard(self, stage: Stage) -> Heard:
        def excerpt(target: str) -> Excerpt | None:
            if target not in self.texts:
                return None
            found = self.texts[target].since(0, stage.program if stage.is_kaldi else None)
            return found._replace(is_complete=found.is_complete and bool(self.text_stops))

        stderr, stdout = self.targets.stderr, self.targets.stdout
        return Heard(excerpt(stderr), excerpt(stdout) if stdout != stderr else None)


def last_lines_in_heap(pid: int) -> tuple[str, ...]:
    """For a Kaldi stage that was not stepped to its end: they are usually still there."""
    return tuple(os.fsdecode(line).strip() for line in procfs.search_heap(pid, _LINE_IN_HEAP)[:100])


class SteppingPlan:
    """Shapes are rationed: each distinct pipeline is looked at once, and a repeat now and then."""

    def __init__(self) -> None:
        self._repeats = float(_REPEATS)
        self._refilled = time.monotonic()
        self._pipelines: set[int] = set()

    def for_stage(self, stage: Stage, parent: Stage | None, targets: StreamTargets, marks: Marks) -> WantedWrites:
        """For a process that has just forked or started a program."""
        wanted = WantedWrites(targets, text_stops=_STOPS_IF_SILENCED if stage.streams.silenced else math.inf)
        if _WRITES and not marks.stderr and (stage.is_kaldi or not stage.streams.silenced):
            wanted.texts[targets.stderr] = History()
        if (
            _WRITES
            and not marks.stdout
            and is_shell_script(stage)
            and targets.stdout not in (targets.stderr, os.devnull)
        ):
            wanted.texts[targets.stdout] = History()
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

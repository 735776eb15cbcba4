"""Reads what a stage writes from its own memory, by stopping it at system calls. The streams stay untouched.

Each stop costs the job some microseconds, so both uses are rationed: stderr by an allowance of stops that all stages
share, and shapes by looking at each distinct pipeline once, and at a repeat now and then.
"""

import os
import re
import struct
import time
from dataclasses import dataclass

from kaldicheck.stages import Stage
from kaldicheck.supervise import procfs
from kaldicheck.supervise.observe import STDERR_HEAD, STDERR_TAIL
from kaldicheck.supervise.tracer import ptrace

# The numbers of write and writev.
_WRITES = {"x86_64": (1, 20), "aarch64": (64, 66), "riscv64": (64, 66), "ppc64le": (4, 146)}.get(os.uname().machine)

_ALLOWANCE = 12_000
_STOPS_A_SECOND = 150
_KEPT_FOR_KALDI = 8_000
_STOPS_FOR_A_SHAPE = 3_000
_SHAPE_BYTES = 4096
_REPEATS, _SECONDS_A_REPEAT = 4, 10.0
_MAX_PIPELINES = 10_000
_WRITES_NO_MATRICES = re.compile(r"ali-to-|align-|compile-|lattice-|fst|.*-post$")

# A log line as Kaldi built it, less the first bytes, which free() overwrites.
_LINE_IN_HEAP = rb"\(\):[\w./-]{1,60}\.(?:cc|h):\d{1,5}\) ([^\0\n]{1,1000})\n(?=\0)"


@dataclass(eq=False, repr=False)
class Attention:
    """What is still wanted from one process."""

    stderr: bool = False
    shape_stops: int = 0


class Listener:
    def __init__(self) -> None:
        self._allowance = float(_ALLOWANCE)
        self._repeats = float(_REPEATS)
        self._refilled = time.monotonic()
        self._pipelines: set[int] = set()

    def attend(self, stage: Stage, parent: Stage | None) -> Attention | None:
        """Decide what to listen for in a process that has just forked or started a program."""
        if not _WRITES:
            return None
        now = time.monotonic()
        self._allowance = min(_ALLOWANCE, self._allowance + (now - self._refilled) * _STOPS_A_SECOND)
        self._repeats = min(_REPEATS, self._repeats + (now - self._refilled) / _SECONDS_A_REPEAT)
        self._refilled = now
        attention = Attention(stderr=stage.streams.log is None and (stage.is_kaldi or not stage.streams.silenced))
        stage.captured.heard_all = attention.stderr
        if _pipes_matrices(stage) and self._takes_a_look(stage, parent):
            attention.shape_stops = _STOPS_FOR_A_SHAPE
        return attention if attention.stderr or attention.shape_stops else None

    def _takes_a_look(self, stage: Stage, parent: Stage | None) -> bool:
        pipeline = hash(re.sub(r"\d+", "", " ".join(stage.argv + (parent.argv if parent else []))))
        if pipeline not in self._pipelines and len(self._pipelines) < _MAX_PIPELINES:
            self._pipelines.add(pipeline)
            return True
        if self._repeats < 1:
            return False
        self._repeats -= 1
        return True

    def should_step(self, stage: Stage, attention: Attention) -> bool:
        if attention.shape_stops:
            return True
        if attention.stderr and self._allowance <= (0 if stage.is_kaldi else _KEPT_FOR_KALDI):
            stage.captured.heard_all = False
            return False
        return attention.stderr

    def at_system_call(self, pid: int, stage: Stage, attention: Attention) -> None:
        if not attention.shape_stops:
            self._allowance -= 1
        call = ptrace.syscall_entry(pid)
        if call and _WRITES and call[0] in _WRITES:
            number, fd, address, size = call
            if fd == 2 and attention.stderr:
                stage.captured.stderr += _written(pid, number, address, size, STDERR_HEAD)
                if len(stage.captured.stderr) > STDERR_HEAD + 2 * STDERR_TAIL:
                    stage.captured.stderr = (
                        stage.captured.stderr[:STDERR_HEAD] + b"\n" + stage.captured.stderr[-STDERR_TAIL:]
                    )
                    stage.captured.heard_all = False
            elif fd == 1 and attention.shape_stops:
                stage.captured.first_output = _written(pid, number, address, size, _SHAPE_BYTES)
                attention.shape_stops = 0
        if attention.shape_stops:
            attention.shape_stops -= 1


def recover_last_words(pid: int, stage: Stage) -> None:
    """For a Kaldi stage that outlasted the allowance: its last log lines are usually still in its heap."""
    stage.captured.recovered = tuple(os.fsdecode(line).strip() for line in procfs.search_heap(pid, _LINE_IN_HEAP)[:100])


def _pipes_matrices(stage: Stage) -> bool:
    if not (stage.is_kaldi and stage.executed and stage.streams.stdout_pipe) or _WRITES_NO_MATRICES.match(
        stage.program
    ):
        return False
    return any(word.startswith("ark") and word.endswith(":-") for word in stage.argv[1:])


def _written(pid: int, number: int, address: int, size: int, limit: int) -> bytes:
    if _WRITES and number == _WRITES[0]:
        return procfs.memory(pid, address, min(size, limit))
    pieces = struct.iter_unpack("2Q", procfs.memory(pid, address, 16 * min(size, 16)))
    return b"".join(procfs.memory(pid, start, min(length, limit)) for start, length in pieces)[:limit]

"""Processes as /proc shows them, down to the pipe ends and deleted files that psutil leaves out."""

import os
import stat
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from kaldicheck.findings import StageView
from kaldicheck.host.mounts import kernel_text
from kaldicheck.kaldi.programs import is_kaldi_command, program_name

DELETED = " (deleted)"
_KERNEL_THREAD_FLAG, _FORKED_FLAG = 0x200000, 0x40


class Descriptor(NamedTuple):
    number: int
    target: str  # a path, or a name such as "pipe:[123]"
    reads: bool
    writes: bool

    @property
    def is_file(self) -> bool:
        """Whether this has a place on a disk, unlike a pipe, a socket or a device."""
        path = self.target
        if path.startswith("/dev/"):
            return path.startswith("/dev/shm/")
        return path.startswith("/") and not path.startswith(("/proc/", "/sys/", "/memfd:"))


class Process:
    """One process at one moment. What costs more than its stat line is read on first use."""

    def __init__(self, pid: int, stat_line: str) -> None:
        head, _, tail = stat_line.rpartition(") ")
        fields = tail.split()
        self.pid = pid
        self.short_name = head.partition("(")[2]
        self.state = fields[0]
        self.parent, self.group, self.session = map(int, fields[1:4])
        self.in_kernel = bool(int(fields[6]) & _KERNEL_THREAD_FLAG)
        self.is_a_copy = bool(int(fields[6]) & _FORKED_FLAG)  # it was forked, and has started no program since
        self.threads = int(fields[17])
        self.identity = (pid, int(fields[19]))  # with its start time, because pids are reused
        self._work = sum(map(int, fields[9:15]))  # major faults and CPU time, with those of reaped children

    @property
    def stopped(self) -> bool:
        """A traced process shows "t" both when a signal stopped it and, for an instant, at each traced event."""
        return self.state in "Tt"

    @cached_property
    def argv(self) -> list[str]:
        return (kernel_text(f"/proc/{self.pid}/cmdline").removesuffix("\0") or self.short_name).split("\0")

    @cached_property
    def program(self) -> str:
        return program_name(self.argv)

    @cached_property
    def is_kaldi(self) -> bool:
        return is_kaldi_command(self.argv)

    @property
    def start_time(self) -> float:
        return time.time() - time.clock_gettime(time.CLOCK_BOOTTIME) + self.identity[1] / os.sysconf("SC_CLK_TCK")

    @property
    def label(self) -> str:
        return f"{self.program} (pid {self.pid})"

    @cached_property
    def progress(self) -> tuple[int, str]:
        """Changes whenever the process uses CPU or moves a byte."""
        return self._work, kernel_text(f"/proc/{self.pid}/io")

    @cached_property
    def _descriptors(self) -> dict[int, Descriptor] | None:
        directory = f"/proc/{self.pid}/fd"
        found = {}
        try:
            for name in os.listdir(directory):
                try:  # the link's own mode tells how the file was opened, without touching its file system
                    target, mode = os.readlink(f"{directory}/{name}"), os.lstat(f"{directory}/{name}").st_mode
                except FileNotFoundError:
                    continue
                found[int(name)] = Descriptor(int(name), target, bool(mode & stat.S_IRUSR), bool(mode & stat.S_IWUSR))
        except PermissionError:
            return None
        except OSError:
            return {}
        return found

    @property
    def descriptors(self) -> dict[int, Descriptor]:
        return self._descriptors or {}

    @property
    def denied(self) -> bool:
        """Whether its open files are hidden from us, as another user's are."""
        return self._descriptors is None

    @cached_property
    def directory(self) -> str | None:
        try:
            return os.readlink(f"/proc/{self.pid}/cwd")
        except OSError:
            return None

    def view(self) -> StageView:
        stderr = self.descriptors.get(2)
        return StageView(self.program, self.argv, log=stderr.target if stderr and stderr.is_file else None)


class ProcessTable:
    """The live ones among some processes, or among all, and how they are related."""

    def __init__(self, pids: Iterable[int] | None = None) -> None:
        self.by_pid: dict[int, Process] = {}
        self._children: dict[int, list[Process]] = defaultdict(list)
        for pid in sorted(map(int, filter(str.isdigit, os.listdir("/proc"))) if pids is None else set(pids)):
            if line := kernel_text(f"/proc/{pid}/stat"):
                process = Process(pid, line)
                if process.state not in "ZX" or process.threads > 1:
                    self.by_pid[pid] = process
                    self._children[process.parent].append(process)

    def __iter__(self) -> Iterator[Process]:
        return iter(self.by_pid.values())

    def children(self, process: Process) -> list[Process]:
        return self._children.get(process.pid, [])

    def ancestors(self, process: Process) -> list[Process]:
        """Its parent first."""
        line = [process]
        while (parent := self.by_pid.get(line[-1].parent)) and parent not in line:
            line.append(parent)
        return line[1:]

    def family(self, process: Process, without: int | None = None) -> list[Process]:
        """A process and its descendants, less the branch that starts at the pid `without`."""
        members = [process]
        for member in members:
            members += [child for child in self.children(member) if child.pid not in (without, process.pid)]
        return members

    def other_ends(self, target: str, writing: bool) -> list[Process]:
        """Those who read the pipe that one is writing, or who write the pipe that one is reading."""
        return [process for process, end in self._holders.get(target, []) if (end.reads if writing else end.writes)]

    @cached_property
    def _holders(self) -> dict[str, list[tuple[Process, Descriptor]]]:
        holders = defaultdict(list)
        for process in self:
            for descriptor in process.descriptors.values():
                holders[descriptor.target].append((process, descriptor))
        return holders

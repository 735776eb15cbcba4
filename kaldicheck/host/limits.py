"""How near this user and this host are to their limits on memory, processes, open files and pipes."""

import fcntl
import os
import re
import resource
from collections.abc import Iterator
from dataclasses import dataclass

from kaldicheck import codes
from kaldicheck.findings import Finding
from kaldicheck.host.memory import memory_states
from kaldicheck.host.mounts import cgroup_directories, kernel_number, kernel_text
from kaldicheck.host.processes import ProcessTable
from kaldicheck.host.thresholds import Floor, Thresholds
from kaldicheck.units import size_text

_MEMORY = Thresholds(Floor(10, 4 << 30), Floor(5, 1 << 30))
_COUNTS = Thresholds(Floor(10), Floor(3))
_NO_LIMIT = 1 << 62
_PIPE_PAGES = 16
_FEW_OPEN_FILES = 128
_SMALL_FILE_LIMIT = 4 << 30  # archives and lattices commonly reach gigabytes


@dataclass(frozen=True)
class Gauge:
    resource: str  # memory, processes or files
    scope: str  # host, user, cgroup or stage
    used: int
    limit: int
    setting: str  # where the limit comes from

    @property
    def thresholds(self) -> Thresholds:
        return _MEMORY if self.resource == "memory" else _COUNTS

    @property
    def text(self) -> str:
        if self.resource == "memory":
            return f"{size_text(self.limit - self.used)} of {size_text(self.limit)} available ({self.setting})"
        return f"{self.used:,} of {self.limit:,} in use ({self.setting})"

    def finding(self) -> Finding | None:
        if not (severity := self.thresholds.severity(self.limit - self.used, self.limit)):
            return None
        if self.resource == "memory":
            advice = "run fewer jobs at once; files in a tmpfs take up memory too"
            return Finding(codes.MEMORY_LOW, severity, f"memory is low: {self.text}", advice)
        advice = "run fewer jobs at once, or raise that limit"
        return Finding(codes.LIMIT_NEAR, severity, f"near the limit on {self.resource}: {self.text}", advice)


def gauges(processes: ProcessTable) -> list[Gauge]:
    """For each resource and scope, the limit that is nearest."""
    nearest: dict[tuple[str, str], Gauge] = {}
    every = [*_memory_gauges(), *_process_gauges(processes), *_file_gauges(processes)]
    for gauge in sorted(every, key=lambda gauge: gauge.limit - gauge.used, reverse=True):
        nearest[gauge.resource, gauge.scope] = gauge
    return [gauge for gauge in every if nearest[gauge.resource, gauge.scope] is gauge]


def _memory_gauges() -> Iterator[Gauge]:
    for state in memory_states():
        scope, setting = ("cgroup", f"cgroup {state.cgroup}") if state.cgroup else ("host", "whole host")
        yield Gauge("memory", scope, state.total - state.available, state.total, setting)


def _process_gauges(processes: ProcessTable) -> Iterator[Gauge]:
    """Every one of these limits counts threads."""
    if threads := re.search(r"/(\d+)", kernel_text("/proc/loadavg")):
        for name in ("pid_max", "threads-max"):
            if limit := kernel_number(f"/proc/sys/kernel/{name}"):
                yield Gauge("processes", "host", int(threads[1]), limit, f"kernel.{name}")
    for directory in cgroup_directories("pids"):
        if (limit := kernel_number(f"{directory}/pids.max")) and (used := kernel_number(f"{directory}/pids.current")):
            yield Gauge("processes", "cgroup", used, limit, f"{directory}/pids.max")
    limit = resource.getrlimit(resource.RLIMIT_NPROC)[0]
    if limit > 0 and (user := os.getuid()):  # it does not bind root
        mine = [process for process in processes if kernel_number(f"/proc/{process.pid}/status", "Uid") == user]
        yield Gauge("processes", "user", sum(process.threads for process in mine), limit, "ulimit -u")


def _file_gauges(processes: ProcessTable) -> Iterator[Gauge]:
    used, limit = kernel_number("/proc/sys/fs/file-nr"), kernel_number("/proc/sys/fs/file-max")
    if used is not None and limit and limit < _NO_LIMIT:
        yield Gauge("files", "host", used, limit, "fs.file-max")
    for stage in processes:
        if stage.is_kaldi and (limit := kernel_number(f"/proc/{stage.pid}/limits", "Max open files")):
            yield Gauge("files", "stage", len(stage.descriptors), limit, f"ulimit -n of {stage.label}")


def setting_findings() -> list[Finding]:
    """Limits that a job started from here would inherit, and that are too tight whatever is in use."""
    findings = []
    open_files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    if 0 <= open_files < _FEW_OPEN_FILES:
        message = f"a process may open only {open_files} files"
        findings.append(Finding(codes.LIMIT_NEAR, "warning", message, "raise `ulimit -n`"))
    file_size = resource.getrlimit(resource.RLIMIT_FSIZE)[0]
    if 0 <= file_size < _SMALL_FILE_LIMIT:
        message = f"no file may grow past {size_text(file_size)}"
        findings.append(Finding(codes.LIMIT_NEAR, "warning", message, "raise `ulimit -f`"))
    usual = min(_PIPE_PAGES * resource.getpagesize(), kernel_number("/proc/sys/fs/pipe-max-size") or _NO_LIMIT)
    if (size := _new_pipe_size()) < usual:
        message = f"this user holds so many pipes that new ones get {size_text(size)}, not {size_text(usual)}"
        advice = "pipelines are slower like this: end the processes that hold them, or raise fs.pipe-user-pages-soft"
        findings.append(Finding(codes.LIMIT_NEAR, "warning", message, advice))
    return findings


def _new_pipe_size() -> int:
    read_end, write_end = os.pipe()
    try:
        return fcntl.fcntl(write_end, fcntl.F_GETPIPE_SZ)
    finally:
        os.close(read_end)
        os.close(write_end)

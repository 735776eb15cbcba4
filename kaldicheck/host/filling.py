"""Warns a running command of disks that are nearly full, or about to be."""

import contextlib
import os
import threading
import time
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from kaldicheck.findings import Finding
from kaldicheck.host.disk import disk_state, temporary_directories
from kaldicheck.host.mounts import Mount, is_within, mount_of, mount_table
from kaldicheck.host.processes import ProcessTable
from kaldicheck.host.thresholds import SPACE, fill_rate, full_code, shortages
from kaldicheck.stages import DiskState
from kaldicheck.words import duration_text, size_text

_PATIENCE = 0.2  # seconds that a caller waits for slow file systems
_TREND_SAMPLES = 30
# A burst of writes would "fill" any disk in minutes, so a trend counts only on a disk that is well used already.
_LOW_SHARE = 0.25
_SOON = 600


class _Measurement(threading.Thread):
    """Asks about one path on the side, because a dead mount never answers."""

    def __init__(self, path: str) -> None:
        super().__init__(daemon=True)
        self.path = path
        self.disk: DiskState | None = None
        with contextlib.suppress(RuntimeError):  # at the process limit the job matters more
            self.start()

    def run(self) -> None:
        with contextlib.suppress(OSError):
            self.disk = disk_state(self.path)


def _await(measurements: Iterable[_Measurement]) -> None:
    deadline = time.monotonic() + _PATIENCE
    for measurement in filter(_Measurement.is_alive, measurements):
        measurement.join(max(deadline - time.monotonic(), 0))


def space_warnings(paths: Iterable[str]) -> list[Finding]:
    """Warnings for the file systems of these paths that are nearly full. One that does not answer is left out."""
    measurements = [_Measurement(path) for path in dict.fromkeys(paths)]
    _await(measurements)
    disks: dict[str, DiskState] = {}
    for measurement in measurements:
        if (disk := measurement.disk) and not disk.read_only:
            disks.setdefault(disk.mount, disk)
    return [finding for disk in disks.values() for finding in _nearly_full(disk)]


def _nearly_full(disk: DiskState) -> list[Finding]:
    found = shortages(disk, SPACE, _is_temporary(disk))
    return [replace(finding, severity="warning") for finding in found if finding.severity == "error"]


def _is_temporary(disk: DiskState) -> bool:
    return disk.path in temporary_directories() or is_within(disk.mount, "/tmp")


@dataclass
class _Watched:
    mount: Mount
    samples: deque[tuple[float, int]] = field(default_factory=lambda: deque(maxlen=_TREND_SAMPLES))  # time, free
    pending: _Measurement | None = None


class FillWatch:
    """Call `poll` about every 2 seconds. `warned` is what `space_warnings` said before the run: it is not repeated."""

    def __init__(self, warned: Iterable[Finding] = ()) -> None:
        self._warned_paths = [finding.path for finding in warned if finding.path]
        self._warned_devices: set[int] = set()
        self._watched: dict[int, _Watched] = {}  # kept when no file is open: a recipe's stages come and go

    def poll(self, pids: Iterable[int]) -> list[Finding]:
        self._watch_outputs(pids)
        idle = [watched for watched in self._watched.values() if not watched.pending]
        for watched in idle:
            watched.pending = _Measurement(watched.mount.point)
        _await(watched.pending for watched in idle if watched.pending)
        findings = []
        for device, watched in list(self._watched.items()):
            if watched.pending and not watched.pending.is_alive():
                disk, watched.pending = watched.pending.disk, None
                if disk and (finding := _about_to_fill(disk, watched.samples)):
                    findings.append(finding)
                    self._warned_devices.add(device)
                    del self._watched[device]
        return findings

    def _watch_outputs(self, pids: Iterable[int]) -> None:
        mounts = mount_table()
        while self._warned_paths:
            if mount := mount_of(os.path.realpath(self._warned_paths.pop()), mounts):
                self._warned_devices.add(mount.device)
        ends = [end for process in ProcessTable(pids) for end in process.descriptors.values()]
        for path in {end.target for end in ends if end.writes and end.is_file}:
            if (mount := mount_of(path, mounts)) and mount.device not in self._warned_devices:
                self._watched.setdefault(mount.device, _Watched(mount))


def _about_to_fill(disk: DiskState, samples: deque[tuple[float, int]]) -> Finding | None:
    samples.append((time.monotonic(), disk.free))
    if low := _nearly_full(disk):
        return replace(low[0], message=f"{low[0].message}, and the command writes there")
    if disk.free > disk.total * _LOW_SHARE:
        return None
    rate = fill_rate(samples)
    if rate * _SOON <= disk.free:
        return None
    message = (
        f"{disk.path}, where the command writes, will be full in about {duration_text(disk.free / rate)}"
        f" at the present {size_text(rate)}/s: {size_text(disk.free)} of {size_text(disk.total)} free"
    )
    return Finding(full_code(_is_temporary(disk)), "warning", message, "free some space there now", path=disk.path)

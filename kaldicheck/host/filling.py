"""Warns a running command of disks that are nearly full, or about to be."""

import os
import time
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from kaldicheck.findings import Finding
from kaldicheck.host.free_space import Measurement, is_temporary, nearly_full, wait_for
from kaldicheck.host.mounts import Mount, mount_of, mount_table
from kaldicheck.host.processes import ProcessTable
from kaldicheck.host.thresholds import fill_rate, full_code
from kaldicheck.stages import DiskState
from kaldicheck.units import duration_text, size_text

_TREND_SAMPLES = 30
# A burst of writes would "fill" any disk in minutes, so a trend counts only on a disk that is well used already.
_LOW_SHARE = 0.25
_SOON = 600


@dataclass
class _Watched:
    mount: Mount
    samples: deque[tuple[float, int]] = field(default_factory=lambda: deque(maxlen=_TREND_SAMPLES))  # time, free
    pending: Measurement | None = None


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
            watched.pending = Measurement(watched.mount.point)
        wait_for(watched.pending for watched in idle if watched.pending)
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
    if low := nearly_full(disk):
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
    return Finding(full_code(is_temporary(disk)), "warning", message, "free some space there now", path=disk.path)

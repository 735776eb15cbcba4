"""Whether disks are nearly full, asked in a way that a dead mount cannot hold up."""

import contextlib
import threading
import time
from collections.abc import Iterable
from dataclasses import replace

from kaldicheck.findings import Finding
from kaldicheck.host.disk import disk_state, temporary_directories
from kaldicheck.host.mounts import is_within
from kaldicheck.host.thresholds import SPACE, shortages
from kaldicheck.stages import DiskState

_PATIENCE = 0.2  # seconds that a caller waits for slow file systems


class Measurement(threading.Thread):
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


def wait_for(measurements: Iterable[Measurement]) -> None:
    deadline = time.monotonic() + _PATIENCE
    for measurement in filter(Measurement.is_alive, measurements):
        measurement.join(max(deadline - time.monotonic(), 0))


def space_warnings(paths: Iterable[str]) -> list[Finding]:
    """Warnings for the file systems of these paths that are nearly full. One that does not answer is left out."""
    measurements = [Measurement(path) for path in dict.fromkeys(paths)]
    wait_for(measurements)
    disks: dict[str, DiskState] = {}
    for measurement in measurements:
        if (disk := measurement.disk) and not disk.read_only:
            disks.setdefault(disk.mount, disk)
    return [finding for disk in disks.values() for finding in nearly_full(disk)]


def nearly_full(disk: DiskState) -> list[Finding]:
    found = shortages(disk, SPACE, is_temporary(disk))
    return [replace(finding, severity="warning") for finding in found if finding.severity == "error"]


def is_temporary(disk: DiskState) -> bool:
    return disk.path in temporary_directories() or is_within(disk.mount, "/tmp")

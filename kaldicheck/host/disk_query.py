"""Measures disks in threads, so that a dead mount cannot hold up a running command."""

import contextlib
import threading
import time
from collections.abc import Iterable

from kaldicheck.host.disk import disk_state
from kaldicheck.stages import DiskState

_LONGEST_WAIT = 0.2  # seconds that a caller waits for slow file systems


class DiskQuery(threading.Thread):
    """Starts at once. `disk` stays None until the file system has answered."""

    def __init__(self, path: str) -> None:
        super().__init__(daemon=True)
        self.path = path
        self.disk: DiskState | None = None
        with contextlib.suppress(RuntimeError):  # at the process limit the job matters more
            self.start()

    def run(self) -> None:
        with contextlib.suppress(OSError):
            self.disk = disk_state(self.path)


def wait_for(queries: Iterable[DiskQuery]) -> None:
    deadline = time.monotonic() + _LONGEST_WAIT
    for query in filter(DiskQuery.is_alive, queries):
        query.join(max(deadline - time.monotonic(), 0))

"""Looks at a running command from outside, now and then, for stalls and for disks that are filling."""

import time
from collections.abc import Iterable

from kaldicheck.findings import Finding
from kaldicheck.health.space_watch import SpaceWatch
from kaldicheck.health.stall_watch import StallWatch
from kaldicheck.supervise.session import Session

_DISK_SECONDS = 2.0
_STALL_SECONDS = 5.0


class Poller:
    def __init__(self, stall_seconds: float, warned: Iterable[Finding]) -> None:
        self._stalls = StallWatch(stall_seconds) if stall_seconds else None
        self._stall_interval = min(stall_seconds / 4, _STALL_SECONDS)
        self._disks = SpaceWatch(list(warned))
        self._stalls_seen = self._disks_seen = time.time()

    def poll(self, session: Session) -> list[Finding]:
        now, findings = time.time(), []
        if self._stalls and now - self._stalls_seen >= self._stall_interval:
            if session.job.signals.resumed > self._stalls_seen:
                self._stalls.reset()
            self._stalls_seen = now
            findings += self._stalls.poll(session.pids())
        if now - self._disks_seen >= _DISK_SECONDS:
            self._disks_seen = now
            findings += self._disks.poll(session.pids())
        return findings

"""Tells whether the kernel counted an out-of-memory kill as a stage died."""

import time
from collections import deque

from kaldicheck.host.memory import OomKills, oom_kills
from kaldicheck.stages import Stage

_WINDOW = 1.0


class OomCounters:
    def __init__(self) -> None:
        self._counts: deque[tuple[float, OomKills]] = deque([(0.0, oom_kills())], maxlen=600)

    def sample(self) -> None:
        self._counts.append((time.time(), oom_kills()))

    def moved_for(self, stage: Stage) -> bool | None:
        """None if there is no counter to read."""
        earlier = [counts for when, counts in self._counts if when < stage.ended - _WINDOW]
        before, now = (earlier or [self._counts[0][1]])[-1], oom_kills()
        # The host's counter also moves for other people's jobs, so it serves only where the cgroup's cannot.
        in_own_cgroup = now.cgroup is not None and not (stage.host_at_failure and stage.host_at_failure.cgroup)
        old, new = (before.cgroup, now.cgroup) if in_own_cgroup else (before.system, now.system)
        return None if old is None or new is None else new > old

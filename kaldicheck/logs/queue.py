"""The scheduler's own log of a job, which queue.pl and slurm.pl keep in q/. Only it says why a job was ended."""

import contextlib
import functools
import os
import re

from kaldicheck.logs.lines import LogLine, clipped
from kaldicheck.logs.messages.lookup import SCHEDULER_KINDS, classify
from kaldicheck.stages import Message

_MAX_BYTES = 4 << 20
_JOB_ID = re.compile(r"(?:JOB |STEP |StepId=|[Jj]ob |[Ss]tep )(\d+)")


def queue_logs(log: str) -> list[str]:
    """Where it may be: that of D/log/x.3.log is D/q/x.log, with the job's number left out, wherever that stood."""
    directory, name = os.path.split(log)
    if os.path.basename(directory) in ("log", "LOG"):
        directory = os.path.dirname(directory)
    without = [name[: number.start()] + name[number.end() :] for number in re.finditer(r"\.?\d+", name)]
    return [os.path.join(directory, "q", name) for name in (name, *reversed(without))]


def scheduler_verdict(log: str, scheduler_id: str | None) -> Message | None:
    """What the scheduler said of this job. All jobs of an array share one such log."""
    path = next(filter(os.path.isfile, queue_logs(log)), None)
    said = _messages(path, os.path.getmtime(path)) if path else {}
    own = said.get(scheduler_id, []) + said.get(None, []) if scheduler_id else sum(said.values(), [])  # noqa: RUF017
    return min(own, key=lambda message: message.kind == "cancelled", default=None)


@functools.lru_cache(maxsize=16)
def _messages(path: str, _changed: float) -> dict[str | None, list[Message]]:
    found: dict[str | None, list[Message]] = {}
    with contextlib.suppress(OSError), open(path, "rb") as file:
        for number, text in enumerate(os.fsdecode(file.read(_MAX_BYTES)).split("\n"), 1):
            if ("slurmstepd" in text or "PBS:" in text) and (text := clipped(text.strip())):
                message = classify(LogLine(text, text))
                message.place = f"{path}:{number}"
                if message.kind in SCHEDULER_KINDS:
                    found.setdefault(match[1] if (match := _JOB_ID.search(text)) else None, []).append(message)
    return found

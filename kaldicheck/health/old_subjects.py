"""The subjects under which earlier releases stored alarms, in state files of the same format."""

import re

from kaldicheck import codes
from kaldicheck.findings import Finding
from kaldicheck.health.alarms import stage_subject

# 0.1.0 stored an alarm on the host under its message, without the figures. These are the keys that it wrote: they
# stay as they are when a message is reworded.
_NAMES = {
    "a process may open only ": "ulimit -n",
    "no file may grow past ": "ulimit -f",
    "this user holds so many pipes ": "pipe size",
    r"memory is low: .*\(whole host\)": "host memory",
    r"memory is low: .*\(cgroup ": "cgroup memory",
    r"near the limit on processes: .*\(kernel\.": "host processes",
    r"near the limit on processes: .*/pids\.max\)": "cgroup processes",
    r"near the limit on processes: .*\(ulimit -u\)": "user processes",
    r"near the limit on files: .*\(fs\.file-max\)": "host files",
    r"near the limit on files: .*\(ulimit -n of ": "stage files",
    "could not look at ": "host",
}


def with_current_subjects(stored: dict[str, tuple[str, str]], raised: dict[str, Finding]) -> dict[str, tuple[str, str]]:
    alarms: dict[str, tuple[str, str]] = {}
    for old, alarm in stored.items():
        alarms |= dict.fromkeys(_current_subjects(old, raised) or [old], alarm)
    return alarms


def _current_subjects(old: str, raised: dict[str, Finding]) -> list[str]:
    code, _, about = old.partition(" ")
    if code in (codes.STALLED, codes.ORPHANED) and old not in raised:  # a stage was stored without its log
        return [subject for subject, finding in raised.items() if stage_subject(finding) == old]
    return [f"{code} [{name}]" for key, name in _NAMES.items() if re.match(key, about)]

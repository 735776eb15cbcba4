"""The finding for a pipeline that stands still, for `run` and for `health`."""

import shlex
from dataclasses import replace

from kaldicheck import codes
from kaldicheck.findings import Finding
from kaldicheck.host.pipelines import Stall
from kaldicheck.host.waits import PIPE_WAITS, Blocked
from kaldicheck.units import duration_text

# What the process is doing, and what to do about it.
_DESCRIPTIONS = {
    Blocked.STOPPED: ("is stopped by a signal", "`kill -CONT {pid}` lets it go on"),
    Blocked.DISK: ("is waiting for a disk or file server", "check the mounts it uses with `kaldicheck health PATH`"),
    Blocked.FIFO: (
        "is opening a FIFO whose other end nobody has opened",
        "start the program meant for the FIFO's other end, or find out why it ended",
    ),
    Blocked.TERMINAL: (
        "is waiting on a terminal",
        "look for an empty variable or a stray '-' that makes it read standard input",
    ),
    Blocked.LOCK: ("is waiting for a file lock", "`lslocks` shows who holds the lock"),
    Blocked.NETWORK: ("is waiting on a socket", "check the host or service that it talks to"),
    Blocked.PIPE_WRITE: ("is writing to a full pipe", "find out why the pipe's reader takes nothing"),
    Blocked.PIPE_READ: ("is reading an empty pipe", "find out why the pipe's writer neither writes nor closes it"),
    Blocked.CHILD: ("is waiting for a child process", "`ps -f --ppid {pid}` shows its children"),
    Blocked.SLEEP: ("is sleeping", "if such a pause is intended, raise --stall"),
    Blocked.UNKNOWN: ("is idle, on something that the kernel does not show", "`cat /proc/{pid}/stack` may tell root"),
}


def stall_finding(stall: Stall) -> Finding:
    doing, advice = _DESCRIPTIONS[stall.wait.on]
    path = stall.wait.target if stall.wait.target and not stall.wait.target.startswith("pipe:") else None
    doing += f" ({path})" if path else ""
    if stall.deadlock:
        doing += ", in a ring of processes that wait for each other"
    elif stall.wait.on in PIPE_WAITS:
        doing += " whose other end cannot be seen"
    stages = ", ".join(dict.fromkeys(process.program for process in stall.waiting if process.is_kaldi))
    message = f"{stall.culprit.label} {doing}"
    if stages:
        message += f", and holds up {stages}"
    if stall.seconds:
        message += f"; no CPU used and no bytes moved for {duration_text(stall.seconds)}"
    return Finding(
        codes.STALLED,
        "warning",
        message,
        advice.format(pid=stall.culprit.pid),
        stage=replace(stall.culprit.view(), status="stalled", role="culprit"),
        path=path,
        evidence=[f"pid {process.pid}: {shlex.join(process.argv)}" for process in [stall.culprit, *stall.waiting]],
    )

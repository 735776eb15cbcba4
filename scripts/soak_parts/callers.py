"""Callers that start a command, with or without a prefix, and return all that they can see of it."""

import contextlib
import os
import random
import re
import select
import shlex
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator

import psutil

from soak_parts.trees import PYTHON

HUNG = b"hung"
STREAMS = ("pipe", "file", "terminal")
_SECONDS = 120
_ASLEEP = (psutil.STATUS_SLEEPING, psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP)
_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1, signal.SIGVTALRM, signal.SIGRTMIN + 1)
# Each answer comes before the next signal is sent, so the kernel never merges two.
_COUNTER = f"""import os, select, signal
seen, wake = os.pipe(); os.set_blocking(wake, False); signal.set_wakeup_fd(wake)
for number in {tuple(map(int, _SIGNALS))}: signal.signal(number, lambda *_: None)
os.write(1, b"ready\\n")
while seen in select.select([seen, 0], [], [])[0] or select.select([seen], [], [], 0.3)[0]:
    os.write(1, b"%d\\n" % os.read(seen, 1)[0])"""
_ASKS = "echo asking$((1+1)); read answer; echo got-$answer; echo sleeping$((1+1)); sleep 100; echo went-on$((1+1))"
_JOBS = [
    f"sh -c '{_ASKS}'",
    f"timeout 100 sh -c '{_ASKS}'",
    f"bash -c '{_ASKS}' 2>&1 | cat",
    f"sh -c 'kill -STOP $$; {_ASKS}'",
]


class _Output:
    """What has come from a descriptor."""

    def __init__(self, fd: int) -> None:
        self.fd, self.text, self._seen = fd, b"", 0

    def wait_for(self, pattern: bytes | None, seconds: float = _SECONDS) -> bytes:
        """The next match; with no pattern, everything up to the end."""
        deadline = time.monotonic() + seconds
        while not (pattern and (match := re.compile(pattern).search(self.text, self._seen))):
            if not select.select([self.fd], [], [], max(0, deadline - time.monotonic()))[0]:
                return HUNG
            try:
                more = os.read(self.fd, 1 << 16)
            except OSError:  # the end, on a terminal
                more = b""
            if not more:
                return self.text[self._seen :]
            self.text += more
        self._seen = match.end()
        return match[0]


@contextlib.contextmanager
def _session(command: list[str], stdin: int, stdout: int, stderr: int) -> Iterator[subprocess.Popen[bytes]]:
    """Whatever is left of it is killed afterwards."""
    with (
        tempfile.TemporaryDirectory() as place,
        subprocess.Popen(
            command, cwd=place, stdin=stdin, stdout=stdout, stderr=stderr, start_new_session=True
        ) as first,
    ):
        try:
            yield first
        finally:
            for process in _members(first.pid):
                with contextlib.suppress(psutil.Error):
                    process.kill()


def _members(session: int) -> Iterator[psutil.Process]:
    for pid in psutil.pids():
        with contextlib.suppress(psutil.Error, ProcessLookupError):
            if os.getsid(pid) == session:
                yield psutil.Process(pid)


def run_script(command: list[str], stream: str) -> tuple[object, ...]:
    """Its output, its status, and the processes that it left stopped."""
    with tempfile.TemporaryFile() as file:
        reading, writing = os.openpty() if stream == "terminal" else os.pipe()
        stdout = file.fileno() if stream == "file" else writing
        stdin = writing if stream == "file" else subprocess.DEVNULL  # its end shows when all have ended
        with _session(command, stdin, stdout, subprocess.DEVNULL) as shell:
            os.close(writing)
            output = _Output(reading).wait_for(None)
            os.close(reading)
            status, stopped = None if output == HUNG else shell.wait(), []
            for process in _members(shell.pid):
                with contextlib.suppress(psutil.Error):
                    stopped += [process.name()] if "stop" in process.status() else []
        file.seek(0)
        return output + file.read(), status, stopped


def count_signals(prefix: list[str], seed: int) -> tuple[object, ...]:
    """The signals that reach a command, of those that are sent to it or to its group."""
    chance = random.Random(seed)
    command = [*prefix, *shlex.split(PYTHON), _COUNTER]
    with _session(command, subprocess.PIPE, subprocess.PIPE, subprocess.DEVNULL) as counter:
        assert counter.stdin and counter.stdout
        output = _Output(counter.stdout.fileno())
        seen = [output.wait_for(b"ready\n")]
        for number in chance.choices(chance.sample(_SIGNALS, 2), k=5):
            with contextlib.suppress(ProcessLookupError):
                os.kill(chance.choice([1, -1]) * counter.pid, number)
            seen.append(output.wait_for(rb"\d+\n", 10))
            _wait_until_asleep(counter.pid, _all_sleep)
        counter.stdin.close()
        return *seen, output.wait_for(None), counter.wait()


def control_job(prefix: list[str], seed: int) -> tuple[object, ...]:
    """What an interactive bash shows, as a job is stopped, brought back, answered and interrupted."""
    chance = random.Random(seed)
    master, slave = os.openpty()
    command = ["env", "PS1=ready> ", "TERM=dumb", "HISTFILE=", "setsid", "-c", "bash", "--norc", "-i"]
    output, seen, job = _Output(master), [], chance.choice(_JOBS)

    def enter(keys: str, awaited: bytes) -> None:
        if HUNG not in seen:
            os.write(master, keys.encode())
            seen.append(output.wait_for(awaited, 20))

    def stop_and_go_on(keys: str) -> None:
        enter(keys, b"Stopped")
        enter("", b"ready> ")
        _wait_until_asleep(shell.pid)  # or a stage that has yet to stop reads the next line
        enter("fg\n", b"-c '")
        _wait_until_asleep(shell.pid, lambda members: os.tcgetpgrp(master) != shell.pid and _all_sleep(members))

    with subprocess.Popen(command, stdin=slave, stdout=slave, stderr=slave) as shell:
        os.close(slave)
        try:
            enter("", b"ready> ")
            os.write(master, f"{shlex.join(prefix)} {job}\n".encode())
            if "STOP" in job:
                stop_and_go_on("")
            enter("", b"asking2")
            if chance.random() < 0.7:
                stop_and_go_on("\x1a")
            enter(f"{seed}\n", rb"got-\d+")
            enter("", b"sleeping2")
            _wait_until_asleep(shell.pid, lambda members: any(member.name() == "sleep" for member in members))
            if chance.random() < 0.7:
                stop_and_go_on("\x1a")
            enter("\x03", b"ready> |went-on2")
            enter("echo status-$?-$(jobs | wc -l)\n", rb"status-\d+-\d+")
        finally:
            for process in _members(shell.pid):
                with contextlib.suppress(psutil.Error):
                    process.kill()
            os.close(master)
    return tuple(seen)


def _all_sleep(members: list[psutil.Process]) -> bool:
    return all(member.status() == psutil.STATUS_SLEEPING for member in members)


def _wait_until_asleep(session: int, is_ready: Callable[[list[psutil.Process]], bool] = bool) -> None:
    """Signals merge in a process that has yet to run, and keys that are typed too early may reach the shell.

    `is_ready` gets the session's processes.
    """
    calm = 0
    for _ in range(200):
        time.sleep(0.025)
        with contextlib.suppress(psutil.Error):
            members = list(_members(session))
            is_asleep = all(process.status() in _ASLEEP for process in members)
            calm = calm + 1 if is_asleep and is_ready(members) else 0
        if calm == 2:
            return

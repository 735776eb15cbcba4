"""What a supervisor tells the process that judges, and the pipe that carries it."""

import os
import pickle
import select
from collections.abc import Callable
from typing import Any, Literal

Kind = Literal[
    "forked",  # (id, parent's id, pid, time)
    "started",  # Stage, as it is at exec
    "ended",  # Stage, complete
    "signalled",  # (number, time): a signal reached the command itself
    "note",  # Finding about the supervision
    "paused",  # None: a program is about to start, and waits for an answer
    "finished",  # None: nothing is left to supervise
]
Event = tuple[Kind, Any]

_MAX_BACKLOG = 32 << 20


class Sender:
    """Never waits for the reader: the job would wait too."""

    def __init__(self, fd: int, answers: int | None) -> None:
        os.set_blocking(fd, False)
        self._fd = fd
        self._answers = answers
        self.backlog = bytearray()

    def send(self, kind: Kind, payload: object = None) -> None:
        content = pickle.dumps((kind, payload), pickle.HIGHEST_PROTOCOL)
        self.backlog += len(content).to_bytes(4, "little") + content
        self.flush()
        if len(self.backlog) > _MAX_BACKLOG:
            raise BrokenPipeError("nothing reads the supervisor's events")

    def pause(self) -> None:
        """Under --fail-fast, wait until the reader has judged all that has ended."""
        if self._answers is None:
            return
        self.send("paused")
        while not select.select([self._answers], [], [], 0.002 if self.backlog else None)[0]:
            self.flush()
        os.read(self._answers, 1)

    def finish(self, is_dismissed: Callable[[], bool]) -> None:
        self.send("finished")
        while self.backlog and not is_dismissed():
            self.flush(wait=1)

    def flush(self, wait: float = 0) -> None:
        if wait:
            select.select([], [self._fd], [], wait)
        try:
            del self.backlog[: os.write(self._fd, self.backlog)]
        except BlockingIOError:
            return


class Receiver:
    """Reads a Sender's pipe. Only kaldicheck's own processes may hold the other end: this unpickles."""

    def __init__(self, fd: int) -> None:
        self.fd = fd
        self._pending = bytearray()

    def receive(self, timeout: float) -> list[Event] | None:
        """The events that have arrived, or None once the sender is gone."""
        if not select.select([self.fd], [], [], timeout)[0]:
            return []
        content = os.read(self.fd, 1 << 20)
        if not content:
            return None
        self._pending += content
        events = []
        while len(self._pending) >= (end := 4 + int.from_bytes(self._pending[:4], "little")):
            events.append(pickle.loads(self._pending[4:end]))
            del self._pending[:end]
        return events

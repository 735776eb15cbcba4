"""How the supervisor asks the relay what has passed."""

import contextlib
import marshal
import os
import select
import time
from typing import Any, Literal, NamedTuple

from kaldicheck.supervise.excerpt import Excerpt

Question = Literal[
    "positions",  # how much the job has written to each stream
    "catch_up",  # stream: read what the job has written, even if the reader lags
    "excerpt",  # stream, start, Kaldi program or None
    "flush",  # answered once all that the job has written is passed on
    "resize",  # whether the size of a window has changed
]
_PATIENCE = 5.0
_CHUNK = 1 << 16


class ClientPipes(NamedTuple):
    reading: int
    writing: int


def packed(*message: Any) -> bytes:
    content = marshal.dumps(message)
    return len(content).to_bytes(4, "little") + content


def unpack(pending: bytearray) -> Any:
    """Takes the first message out, if it is whole."""
    end = 4 + int.from_bytes(pending[:4], "little")
    if len(pending) < end:
        return None
    message = marshal.loads(pending[4:end])
    del pending[:end]
    return message


class RelayClient:
    """For one thread. Every answer is None while the relay is gone, or is behind with its answers."""

    def __init__(self, streams: list[str], pipes: ClientPipes) -> None:
        self.streams = streams  # as /proc names the job's ends
        self.pipes = pipes
        self._poll = select.poll()
        self._poll.register(pipes.reading, select.POLLIN)
        self._pending = bytearray()
        self._is_owed_an_answer = False

    def positions(self) -> dict[str, int]:
        return dict(zip(self.streams, self._ask("positions") or (), strict=False))

    def catch_up(self, stream: str) -> None:
        self._ask("catch_up", self.streams.index(stream))

    def excerpt(self, stream: str, start: int, program: str | None) -> Excerpt | None:
        answer = self._ask("excerpt", self.streams.index(stream), start, program)
        return Excerpt(*answer) if answer else None

    def resize(self) -> bool:
        return bool(self._ask("resize"))

    def flush(self, seconds: float) -> bool:
        """False if the reader has yet to take some of the output."""
        if self._is_owed_an_answer:
            self._answer(seconds)
        else:
            self._ask("flush", seconds=seconds)
        return not self._is_owed_an_answer

    def close(self) -> None:
        for fd in self.pipes:
            os.close(fd)

    def _ask(self, question: Question, *details: object, seconds: float = _PATIENCE) -> Any:
        if self._is_owed_an_answer:
            self._answer(0)
        with contextlib.suppress(BrokenPipeError):
            if not self._is_owed_an_answer:
                os.write(self.pipes.writing, packed(question, *details))
                return self._answer(seconds)
        return None

    def _answer(self, seconds: float) -> Any:
        deadline, self._is_owed_an_answer = time.monotonic() + seconds, True
        while (message := unpack(self._pending)) is None:
            if not self._poll.poll(max(0, deadline - time.monotonic()) * 1000):
                return None
            if not (content := os.read(self.pipes.reading, _CHUNK)):
                break
            self._pending += content
        self._is_owed_an_answer = False
        return message and message[0]

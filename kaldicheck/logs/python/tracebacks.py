"""Reads Python's tracebacks out of lines that other processes write to as well. Indentation is not needed."""

import re
from collections import deque
from dataclasses import dataclass, field
from typing import Literal

from kaldicheck.logs.lines import EXCEPTION_LINE
from kaldicheck.logs.python.mixed import exception_in, first_words
from kaldicheck.printed import Frame, Message

_HEADING = "Traceback (most recent call last):"
_TIME = r"\[?(?:\d{4}-\d\d-\d\d[T ]|[A-Z][a-z]{2} +\d+ )?\d\d:\d\d:\d\d[\d.,]*Z?\]? +"
# PyTorch's, torchrun --tee's, srun --label's and mpirun --tag-output's.
_LABEL = r"\[[a-z_]{1,20}\d{1,6}\]: *|\d{1,6}: +|\[\d+,\d+\]<std\w{3}>: *"
_PREFIX = re.compile(rf"(?:{_TIME})?(?P<label>(?:{_LABEL}){{0,3}})")
_GROUP_MARGIN = re.compile(r"[|+](?: +|$)")
_GROUP_MEMBER = re.compile(r"\+(?:-\+)?-{8,}(?: (\d+|\.\.\.) -+)?")
_FRAME = re.compile(r'File "([^"]+)", line (\d{1,9})(?:, in (.+))?')
_GLUED_FRAME = re.compile(rf"(?<=  )(?={_FRAME.pattern}$)")
_CARETS = re.compile(r"[~^ ]+|\[Previous line repeated .*|\.\.\.<\d+ lines>\.\.\.")
_ANY_EXCEPTION = re.compile(r"(?:[\w<>]+\.)*(?:_?[A-Z]\w*[a-z]\w*|(?<=\.)(?:\w*error|timeout))(?::(?: (?!.* = ).*)?)?")
_LINKS = ("The above exception was the direct cause of the", "During handling of the above exception, another")
_QUOTES_A_WORKER = ("Original", "traceback :")  # in front of the heading
_SPAWNED = re.compile(r"-- Process \d+ terminated with the following error:")
_PROGRESS = re.compile(
    r"\bINFO\b|^I\d{4} |^\[NeMo I |\d%\||(?i:\b(?:epoch|step|iter|iteration|batch)\W{0,3}\d|^(?:done|finished|succe))"
)
_MOST_TRACEBACKS, _MOST_STREAMS, _MOST_FRAMES, _MOST_LINKS = 400, 256, 200, 20
_MESSAGE_LINES, _REPORT_LINES = 40, 2000
_STRAY_LINES = 30  # between two frames, after which it was only a stack that someone printed


@dataclass(eq=False)
class PrintedException:
    frames: list[Frame] = field(default_factory=list)  # outermost first
    line: Message = field(default_factory=lambda: Message(""))  # "ValueError: ..."
    more: list[str] = field(default_factory=list)  # the lines after it: its message, and maybe later output

    @property
    def name(self) -> str:
        return self.line.text.partition(":")[0].rpartition(".")[2]

    @property
    def is_launchers_report(self) -> bool:
        return self.name == "ChildFailedError"


@dataclass(eq=False)
class Traceback:
    label: str  # what stood in front of its lines, such as "[rank1]:"
    before: str  # the line before it
    chain: list[PrintedException] = field(default_factory=list)  # the root first
    when: float = 0.0
    is_mixed: bool = False  # another process printed one at the same time, and the frames may be of either
    end: int = 0  # how many other lines came before its last


@dataclass
class _Stream:
    """Where the lines with one label have got to."""

    traceback: Traceback
    expects: Literal["frames", "message", "heading", "member", "other members"] = "frames"
    exception: PrintedException = field(default_factory=PrintedException)
    wrappers: int = 0  # the exceptions at the chain's end, which quote the one that is being read
    strays: int = 0
    unfinished: int = 0  # tracebacks of other processes that began meanwhile


class TracebackReader:
    def __init__(self) -> None:
        self.tracebacks: list[Traceback] = []
        self.other_lines: deque[Message] = deque(maxlen=200)
        self._streams: dict[str, _Stream] = {}
        self._labels: dict[str, None] = {}  # of any other form, as seen in front of a heading
        self._count = self._last_progress = 0

    def lines_after(self, traceback: Traceback) -> int:
        return self._count - traceback.end

    def has_progress_after(self, traceback: Traceback) -> bool:
        return self._last_progress > traceback.end

    def take(self, text: str, place: str | None = None, when: float = 0.0) -> bool:
        """Whether this line is part of a traceback, and means nothing alone."""
        label, body = self._split(text)
        line, stream = Message(body, place=place), self._streams.get(label)
        if not label and self._is_in_a_traceback() and (glued := _GLUED_FRAME.search(body)):
            self.take(body[: glued.start()].strip(), place, when)
            return self.take(body[glued.start() :], place, when)
        if not body or (stream and self._continues(stream, line, when)):
            return True
        is_bare = bool(EXCEPTION_LINE.match(body)) and ("rank" in label or "ChildFailedError" in body)
        if body.endswith(_HEADING) or _FRAME.fullmatch(body) or is_bare:  # a SyntaxError has no heading
            if len(self._streams) >= _MOST_STREAMS:
                del self._streams[next(iter(self._streams))]
            stream = self._begin(label, _Stream(Traceback(label, self._line_before())))
            return body.endswith(_HEADING) or self._in_frames(stream, line, when)
        self._count += 1
        self.other_lines.append(line)
        if self.tracebacks and _PROGRESS.search(body):
            self._last_progress = self._count
        return False

    def _is_in_a_traceback(self) -> bool:
        return any(stream.expects == "frames" or stream.unfinished for stream in self._streams.values())

    def _begin(self, label: str, stream: _Stream) -> _Stream:
        earlier = self._streams.get(label)
        if earlier and (unfinished := earlier.unfinished + (earlier.expects == "frames")):
            stream.unfinished, stream.traceback.is_mixed = unfinished, True
            stream.exception.frames = list(earlier.exception.frames)
        self._streams[label] = stream
        return stream

    def _split(self, text: str) -> tuple[str, str]:
        prefix = _PREFIX.match(text)
        label, body = (prefix["label"].strip(), text[prefix.end() :]) if prefix else ("", text)
        if body.endswith(_HEADING) and len(self._labels) < _MOST_STREAMS:
            unknown = body.removesuffix(_HEADING).removesuffix("Exception Group ").rstrip("|+ \t")
            is_glued_on = label in self._streams and self._streams[label].expects == "frames"
            if unknown and unknown not in _QUOTES_A_WORKER and not is_glued_on:
                self._labels[unknown] = None
        if known := max(filter(body.startswith, self._labels), key=len, default=None):
            rest = body.removeprefix(known).lstrip()
            inner = _PREFIX.match(rest)
            label, body = (label + known + inner["label"].strip(), rest[inner.end() :]) if inner else (known, rest)
        elif self._labels and not label and _FRAME.fullmatch(body):
            self._drop_label_of_heading()
        margin = _GROUP_MARGIN.match(body)
        return label, body[margin.end() :] if margin else body

    def _drop_label_of_heading(self) -> None:
        """A progress bar or a logger's own words stand in front of the heading alone."""
        for label, stream in self._streams.items():
            if label in self._labels and stream.expects == "frames" and not stream.exception.frames:
                self._begin("", self._streams.pop(label))
                stream.traceback.label, stream.traceback.before = "", label
                del self._labels[label]
                return

    def _line_before(self) -> str:
        return self.other_lines[-1].text if self._count > (self.tracebacks[-1].end if self.tracebacks else 0) else ""

    def _continues(self, stream: _Stream, line: Message, when: float) -> bool:
        if stream.expects == "frames":
            return self._in_frames(stream, line, when)
        text = line.text
        if member := _GROUP_MEMBER.fullmatch(text):
            is_first = member[1] == "1" and stream.expects == "message"
            stream.expects = "member" if is_first else "other members" if member[1] else "message"
            stream.wrappers = len(stream.traceback.chain) if is_first else stream.wrappers
            return True
        if stream.expects == "other members":
            stream.strays += 1
            return stream.strays < _REPORT_LINES
        if stream.expects in ("heading", "member"):
            stream.expects, stream.exception = "frames", PrintedException()
            return text.endswith(_HEADING) or self._in_frames(stream, line, when)
        if stream.traceback.is_mixed and self._is_of_the_others(stream, line, when):
            return True
        return self._in_message(stream, line)

    def _in_frames(self, stream: _Stream, line: Message, when: float) -> bool:
        frames, text = stream.exception.frames, line.text
        if frame := _FRAME.fullmatch(text):
            new = Frame(frame[1], int(frame[2]), frame[3])
            if not (stream.traceback.is_mixed and any(known[:3] == new[:3] for known in frames)):
                frames.append(new)
            del frames[_MOST_FRAMES // 2 : -_MOST_FRAMES // 2]
            stream.strays = 0
        elif text.endswith(_HEADING):
            stream.traceback.is_mixed = True
            stream.unfinished += 1
        elif stream.traceback.is_mixed and (printed := exception_in(text)):
            stream.unfinished = max(0, stream.unfinished + 1 - printed.processes)
            self._add_exception(stream, Message(printed.line, place=line.place), when)
        elif EXCEPTION_LINE.match(text) or _ANY_EXCEPTION.fullmatch(text):
            self._add_exception(stream, line, when)
        elif frames and not frames[-1].source and not stream.strays and not frames[-1].path.startswith("<frozen"):
            frames[-1] = frames[-1]._replace(source=text)
        elif not _CARETS.fullmatch(text):
            stream.strays += 1
            if stream.strays > _STRAY_LINES:
                del self._streams[stream.traceback.label]
            return False
        return True

    def _is_of_the_others(self, stream: _Stream, line: Message, when: float) -> bool:
        """Takes the rest of those that are mixed with a traceback that has ended. The last one is the least torn."""
        exception, text = stream.exception, line.text
        if text.endswith(_HEADING) or text.startswith(_LINKS) or exception.is_launchers_report:
            return False
        printed = exception_in(text) if stream.unfinished else None
        if printed and printed.name == exception.name:
            stream.unfinished = max(0, stream.unfinished - printed.processes)
            exception.line, exception.more = Message(printed.line, place=line.place), []
        elif printed:
            following = self._begin(stream.traceback.label, _Stream(Traceback(stream.traceback.label, "")))
            following.unfinished -= 1
            return self._in_frames(following, line, when)
        elif stream.unfinished and _FRAME.fullmatch(text):
            return True
        elif not exception.line.text.partition(":")[2] and (exception.line.text.endswith(":") or text.startswith(":")):
            exception.line.text = f"{exception.line.text.rstrip(':')}: {first_words(text)}".rstrip()
        elif first_words(text) not in exception.line.text:
            return False
        stream.traceback.end = self._count
        return True

    def _add_exception(self, stream: _Stream, line: Message, when: float) -> None:
        traceback, chain = stream.traceback, stream.traceback.chain
        if not chain:
            self.tracebacks.append(traceback)
            del self.tracebacks[_MOST_TRACEBACKS // 2 : -_MOST_TRACEBACKS // 2]
        stream.exception.line, stream.expects, stream.strays = line, "message", 0
        chain.insert(len(chain) - stream.wrappers, stream.exception)
        del chain[_MOST_LINKS // 2 : -_MOST_LINKS // 2]
        traceback.when, traceback.end = when, self._count

    def _in_message(self, stream: _Stream, line: Message) -> bool:
        exception, text = stream.exception, line.text
        if text.startswith(_LINKS):
            stream.expects = "heading"
        elif exception.is_launchers_report and _is_in_report(exception, text):
            exception.more.append(text)
        elif text.endswith(_HEADING) and _is_quoted(exception, text):
            stream.wrappers = len(stream.traceback.chain)
            stream.expects, stream.exception = "frames", PrintedException()
        elif text.endswith(_HEADING) or _FRAME.fullmatch(text):
            return False
        else:
            is_first_line = not exception.more and exception.line.text.endswith(":")
            if len(exception.more) >= _MESSAGE_LINES or (_PROGRESS.search(text) and not is_first_line):
                del self._streams[stream.traceback.label]
                return False
            exception.more.append(text)
            return is_first_line or "rank" in stream.traceback.label or text.strip('"=') == ""
        return True


def _is_quoted(exception: PrintedException, heading: str) -> bool:
    return heading.startswith(_QUOTES_A_WORKER) or any(map(_SPAWNED.fullmatch, exception.more[-1:]))


def _is_in_report(report: PrintedException, text: str) -> bool:
    """torchrun's report lies between two rules. Of the tracebacks in it, only that of its root cause is read."""
    if not report.more:
        return text.startswith("===")
    has_ended = len(report.more) > _REPORT_LINES or (len(report.more) > 1 and report.more[-1].startswith("==="))
    is_of_root = text.endswith(_HEADING) and any(line.startswith("Root Cause") for line in report.more)
    return report.more[0].startswith("===") and not (has_ended or is_of_root)

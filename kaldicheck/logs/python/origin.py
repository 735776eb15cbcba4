"""What one traceback shows: whose it is, whether it ended that process, and whether it only follows from another."""

import itertools
import os
import re
import signal
from functools import cached_property

from kaldicheck.logs.exit_notices import signal_described_as
from kaldicheck.logs.lines import LogLine, parse_line
from kaldicheck.logs.messages.lookup import MULTI_LINE_KINDS, SCRIPT_KINDS, classify
from kaldicheck.logs.messages.python import CHILD_KINDS, PEER_KIND, tells_of_a_child
from kaldicheck.logs.python.tracebacks import PrintedException, Traceback
from kaldicheck.printed import Frame, Message

_INSTALLED = re.compile(r"/(?:site|dist)-packages/|/lib(?:64)?/python\d[\d.]*t?/|^<|(?<!\.py)$")
_STARTS_A_MODULE = re.compile(r"runpy(?:\.py|>)$|^<frozen importlib")
_GOES_ON_AFTER = ("Exception ignored", "Exception in thread", "Exception in callback", "--- Logging error")
_SAYS_NOTHING = ("Empty", "StopIteration")  # a loop's way to wait or to end
_TO_A_WORKER = re.compile(r"/multiprocessing/(?:connection|resource_sharer)\.py$")
_ERRNO_PATH = re.compile(r"\[Errno \d+\] [^:']+: '([^']+)'")
_WORKERS = {
    r"Caught \w+ in DataLoader worker process (\d+)": "DataLoader worker {}",
    r"-- Process (\d+) terminated with": "process {}",
}
_RANK = re.compile(r"\[rank(\d+)\]|\[default(\d+)\]|^(\d+):|,(\d+)\]<")
_RANK_ENDED = re.compile(r"rank *: (\d+) \(local_rank: \d+\)\nexitcode *: (-?\d{1,3}) ")
_OTHER_OUTPUT = re.compile(
    r'\b(?:ERROR|WARNING|INFO)\b|Warning: |^[\[="]|^[WE]\d{4} |^Set the environment variable HYD'
)
_FURTHER_LINES = 2
_SENT_BY_LAUNCHERS = (signal.SIGTERM, signal.SIGINT)


class Origin:
    def __init__(self, traceback: Traceback) -> None:
        self.traceback = traceback
        self.final = traceback.chain[-1]
        self.chain = [one for one in traceback.chain[:-1] if one.name not in _SAYS_NOTHING] + [self.final]
        self.root = self.chain[0]
        self.entry = next((frame for frame in self.final.frames if not _STARTS_A_MODULE.search(frame.path)), None)

    @property
    def rank(self) -> str | None:
        found = list(_RANK.finditer(self.traceback.label))
        return next(filter(None, found[-1].groups())) if found else None

    @property
    def is_of_a_worker(self) -> bool:
        """multiprocessing prints it as a Process ends."""
        return self.entry is not None and self.entry.path.endswith("/multiprocessing/process.py")

    @property
    def is_ignored(self) -> bool:
        """Python itself goes on after these."""
        in_thread = self.entry is not None and self.entry.path.endswith("/threading.py")
        return in_thread or self.traceback.before.startswith(_GOES_ON_AFTER)

    @property
    def is_surely_fatal(self) -> bool:
        """PyTorch labels a traceback, and Hydra introduces one, only as the program ends."""
        return "[rank" in self.traceback.label or self.traceback.before.startswith("Error executing job with")

    @property
    def reached_the_top(self) -> bool:
        """A traceback starts at the frame that caught it, so one that nothing caught starts where the program does."""
        starts_at_top = self.entry is None or self.entry.function in ("<module>", None)
        return not self.is_ignored and (starts_at_top or self.is_of_a_worker or self.is_surely_fatal)

    @property
    def is_inline(self) -> bool:
        return self.entry is not None and self.entry.path in ("<string>", "<stdin>")

    @property
    def program(self) -> str | None:
        """As `Stage.program` has it, or as near as the path shows."""
        if self.entry is None or self.is_of_a_worker or self.is_inline:
            return None
        if self.entry is self.final.frames[0] or "-packages/" not in self.entry.path:
            return os.path.basename(self.entry.path)
        return _as_module(self.entry.path.rpartition("-packages/")[2])

    def starts_in(self, program: str) -> bool:
        if self.entry is None or self.is_inline:
            return self.is_inline and program.startswith("python")
        return os.path.basename(self.entry.path) == program or f".{_as_module(self.entry.path)}".endswith(f".{program}")

    @cached_property
    def messages(self) -> list[Message]:
        """One for each exception of the chain."""
        messages = [_classified(exception) for exception in self.chain]
        # Kaldi's xconfig parser logs the line that it was reading, and raises the exception again.
        is_parsing = any(frame.function == "xconfig_line_to_object" for frame in self.final.frames)
        if is_parsing and self.traceback.before.startswith("*** "):
            messages[0].fields["xconfig"] = self.traceback.before.removeprefix("*** ")
        return messages

    @property
    def message(self) -> Message:
        """The root's, unless only an exception that it led to has a meaning that is known."""
        known = (message for message in self.messages[1:] if message.kind and message.kind not in CHILD_KINDS)
        return self.messages[0] if self.messages[0].kind else next(known, self.messages[0])

    @property
    def words(self) -> str:
        """The root's line, with the next few if nothing shows them to be other output."""
        first, more = self.root.line.text, self.root.more[:_FURTHER_LINES]
        may_go_on = self.reached_the_top or self.root is not self.final or first.endswith(":")
        may_go_on &= not self.traceback.is_mixed  # or they may be another process's words
        further = itertools.takewhile(lambda text: may_go_on and not _is_other_output(text), more)
        return " ".join([first, *further])

    @property
    def report(self) -> Message | None:
        """The exception, if any, with which it tells that a process of its own failed."""
        for exception, message in ((self.root, self.messages[0]), (self.final, self.messages[-1])):
            words = " ".join([exception.line.text, *exception.more[: exception.line.text.endswith(":")]])
            if message.kind in (*CHILD_KINDS, "script-relays") or (not message.kind and tells_of_a_child(words)):
                return message
        return None

    @property
    def is_consequence(self) -> bool:
        lost_worker = any(_TO_A_WORKER.search(frame.path) for frame in self.root.frames[-1:])
        return lost_worker or self.message.kind == PEER_KIND or self.message is self.report

    @property
    def user_frame(self) -> Frame | None:
        """The deepest in code that is not installed, or else the deepest of all."""
        frames = [frame for exception in self.chain for frame in reversed(exception.frames)]
        return next((frame for frame in frames if not _INSTALLED.search(frame.path)), next(iter(frames), None))

    @property
    def worker(self) -> str | None:
        text = "\n".join(line for one in self.chain[1:] for line in (one.line.text, *one.more[:1]))
        names = [name.format(match[1]) for words, name in _WORKERS.items() if (match := re.search(words, text))]
        in_pool = any(
            re.search(r"/multiprocessing/pool\.py|/futures/process\.py", f.path) for f in self.root.frames[:1]
        )
        if not names and (in_pool or self.is_of_a_worker):
            names = ["a worker"]
        return " of ".join([*names, *([f"rank {self.rank}"] if self.rank else [])]) or None

    def killed_worker(self) -> tuple[str, int] | None:
        """The worker that it reports to have died of a signal, and that signal."""
        report = self.report
        if report and report.kind == "ranks-failed":
            ended = [(rank, -int(status)) for rank, status in reversed(self.ranks_ended)]  # its root cause is last
            died = [
                (f"rank {rank}", number) for rank, number in ended if number > 0 and number not in _SENT_BY_LAUNCHERS
            ]
            return min(died, key=lambda rank: rank[1] == signal.SIGABRT, default=None)
        name = report.fields.get("signal", "") if report else ""
        number = signal.Signals.__members__.get(name) or signal_described_as(name)
        if not (report and number):
            return None
        worker = f"process {report.fields['process']}" if "process" in report.fields else "a DataLoader worker"
        return f"{worker} of rank {self.rank}" if self.rank else worker, number

    @property
    def ranks_ended(self) -> list[tuple[str, str]]:
        """Each rank and exit code in torchrun's report."""
        return _RANK_ENDED.findall("\n".join(self.final.more)) if self.final.is_launchers_report else []


def _is_other_output(text: str) -> bool:
    return bool(parse_line(text).program or _OTHER_OUTPUT.search(text) or tells_of_a_child(text))


def _as_module(path: str) -> str:
    return path.removesuffix(".py").removesuffix("/__main__").replace("/", ".")


def _classified(exception: PrintedException) -> Message:
    """Its further lines may be later output, so only words that an exception would have count there."""
    first = exception.line.text
    if first.endswith(":") and exception.more and not exception.is_launchers_report:
        first = f"{first} {exception.more[0]}"
    around = [first, *exception.more, *(frame.source for frame in exception.frames)]
    message = classify(LogLine(first, first), around)
    others = [(text, MULTI_LINE_KINDS) for text in exception.more if not exception.is_launchers_report]
    others += [(frame.source, SCRIPT_KINDS) for frame in exception.frames[-1:] if frame.source.startswith("assert")]
    for text, kinds in () if message.kind else others:
        if (other := classify(LogLine(text, text), around)).kind in kinds:
            message = other
            break
    if message.kind and (path := _ERRNO_PATH.search(first)):
        message.fields["path"] = path[1]
    message.place = exception.line.place
    return message

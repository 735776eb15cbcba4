"""What happened to each process, whether a tracer, a wrapper or a log told us: plain records, no I/O."""

import signal as signals
from dataclasses import dataclass, field
from typing import Literal

from kaldicheck.codes import Code
from kaldicheck.kaldi.programs import is_kaldi_command, program_name

UNKNOWN_PIPE = -1

Role = Literal[
    "cause",  # a reason of the stage's own, which no other stage's failure explains
    "input",  # what it read was bad: the writer's fault if that failed, else a file's
    "write",  # a write failed, and the message does not say why
    "skip",  # it left out one record and went on
    "stop",  # it left out the rest of a table and went on
    "warn",  # it went on, but its result suffers
    "echo",  # follows any failure and adds nothing
]


@dataclass(eq=False, repr=False)
class DiskState:
    """A file system at one moment."""

    path: str  # what was asked about
    mount: str
    total: int
    free: int  # for ordinary users: without the reserved blocks
    total_inodes: int  # 0 where the file system does not count them
    free_inodes: int
    read_only: bool = False


@dataclass(eq=False, repr=False)
class Message:
    """One line that a stage printed, with what the catalogue knows about it."""

    text: str
    level: Literal["error", "warning", "other"] = "other"
    kind: str | None = None  # the name of its catalogue entry
    role: Role | None = None
    code: Code | None = None
    meaning: str | None = None
    advice: str | None = None
    fields: dict[str, str] = field(default_factory=dict)  # such as path, offset, key
    place: str | None = None  # "FILE:LINE", where that is known

    @property
    def quoted(self) -> str:
        return f"{self.place}: {self.text}" if self.place else self.text


@dataclass(eq=False, repr=False)
class Transcript:
    """What one stage printed, cut down to what can decide something."""

    messages: list[Message] = field(default_factory=list)  # in order; only the first ones of each kind
    counts: dict[str, int] = field(default_factory=dict)  # of every message, by kind
    done: int | None = None  # its closing tally
    failed: int = 0
    not_started: dict[str, Message] = field(default_factory=dict)  # commands in its arguments that a shell did not find

    def having(self, *roles: Role) -> list[Message]:
        return [message for message in self.messages if message.role in roles]


@dataclass(eq=False, repr=False)
class HostAtFailure:
    """The host as a failing stage saw it, before anything was cleaned up."""

    outputs: list[DiskState] = field(default_factory=list)  # one for each file that it wrote or meant to
    others: list[DiskState] = field(default_factory=list)  # its working and temporary directories, and its log
    over_quota: str | None = None  # an output whose directory refused a test write with EDQUOT
    limits: dict[str, int] = field(default_factory=dict)  # finite ulimits, by the shell's option letter
    cgroup: str | None = None  # only if it was not the supervisor's


@dataclass(eq=False, repr=False)
class Stage:
    """One process. What a source cannot know stays at its default."""

    id: int
    parent: int | None
    argv: list[str]
    program: str = ""
    is_kaldi: bool = False
    is_command: bool = False  # the one that the user started, whose status is the run's
    executed: bool = True  # False for a fork that ran no program of its own, such as a subshell
    pid: int | None = None
    cwd: str | None = None
    host: str | None = None  # if it is not this one
    launcher: int | None = None  # the same for all jobs of one run.pl or queue.pl call

    # A pipe is any number that its two ends share. One that came from the parent is "inherited".
    stdin_pipe: int | None = None
    stdout_pipe: int | None = None
    inherits_stdin: bool = False
    inherits_stdout: bool = False
    argument_pipes: list[int] = field(default_factory=list)  # read as <(command)
    stdout_file: str | None = None
    log: str | None = None  # the file on its stderr
    silenced: bool = False  # its stderr was /dev/null

    started: float = 0.0
    ended: float = 0.0
    moved_on: float = 0.0  # when it last started a child for new work, as opposed to tidying up
    exit_code: int | None = None
    signal: int | None = None
    gave_up: bool = False  # its words show that it failed, but its status is not known
    status_quote: str | None = None  # the log line that gave its status
    doubt: Literal["likely", "unsure"] | None = None  # a log left open whether the failure was this stage's
    signalled_by_job: bool = False  # another process of the same command sent that signal
    broken_pipe: int | None = None  # the pipe on which it got SIGPIPE, even if it ignored that
    over_file_limit: bool = False  # it got SIGXFSZ, even if it ignored that
    oom_killed: bool | None = None  # whether an OOM counter moved as it died; None if there is none to read
    moment: HostAtFailure | None = None

    stderr: bytes = b""  # start and end of what reached its stderr in its lifetime; may hold others' lines
    log_span: tuple[int, int] | None = None  # where all of that is in `log`
    heard_all: bool = False  # no line of its own can be missing from `stderr` or `log_span`
    recovered: list[str] = field(default_factory=list)  # log lines found in its memory as it ended
    said: Transcript = field(default_factory=Transcript)

    first_output: bytes = b""  # the start of what it wrote to its pipe
    first_key: str | None = None
    dim: int | None = None
    written: dict[str, tuple[int, int, int]] = field(default_factory=dict)  # tables it changed: inode, size, mtime
    bytes_read: int | None = None
    bytes_written: int | None = None
    cpu_seconds: float | None = None
    peak_memory: int | None = None

    def __post_init__(self) -> None:
        if not self.program:
            self.rename(self.argv)

    def rename(self, argv: list[str]) -> None:
        self.argv, self.program = argv, program_name(argv)
        self.is_kaldi = is_kaldi_command(argv, self.program)

    @property
    def failed(self) -> bool:
        return bool(self.exit_code or self.signal or self.gave_up)

    @property
    def shell_status(self) -> int | None:
        """Its status as `$?` shows it."""
        return 128 + self.signal if self.signal else self.exit_code

    @property
    def status_text(self) -> str | None:
        if self.signal:
            return "aborted" if self.signal == signals.SIGABRT else signal_name(self.signal)
        if self.exit_code is None:
            return "failed" if self.gave_up else None
        return f"exit {self.exit_code}"


def signal_name(number: int) -> str:
    try:
        return signals.Signals(number).name
    except ValueError:
        return f"signal {number}"

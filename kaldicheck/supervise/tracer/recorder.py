"""Turns the stops of traced processes into Stage records, and sends them on."""

import contextlib
import itertools
import os
import signal
import stat
import time
from dataclasses import dataclass, field

from kaldicheck import codes
from kaldicheck.findings import Finding
from kaldicheck.kaldi.programs import has_kaldi_name
from kaldicheck.stages import UNKNOWN_PIPE, Stage, Streams
from kaldicheck.supervise import observe, procfs
from kaldicheck.supervise.events import Sender
from kaldicheck.supervise.tracer import ptrace
from kaldicheck.supervise.tracer.stepping import Attention, Listener, recover_last_words

_DEBUGGERS = frozenset({"gdb", "gdbserver", "lldb", "lldb-server", "strace", "ltrace", "rr", "cuda-gdb", "proot"})
_MAX_NAMES = 10_000
_ENDING_SIGNALS = frozenset({signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT})


@dataclass(eq=False, repr=False)
class TracedProcess:
    pid: int
    stage: Stage
    parent: Stage | None
    attention: Attention | None = None
    named_files: dict[str, observe.Signature | None] = field(default_factory=dict)


class Recorder:
    def __init__(self, sender: Sender, with_usage: bool) -> None:
        self._sender = sender
        self._with_usage = with_usage
        self._is_root = os.geteuid() == 0
        self._listener = Listener()
        self._ids = itertools.count(1)
        self._names: set[str] = set()

    def command(self, pid: int, argv: list[str]) -> TracedProcess:
        stage = Stage(0, None, argv, is_command=True, executed=False, pid=pid, started=time.time())
        observe.note_streams(stage, pid, None)
        self._sender.send("started", stage)
        return TracedProcess(pid, stage, None)

    def forked(self, pid: int, parent: TracedProcess, log_size: int) -> TracedProcess:
        above = parent.stage
        stage = Stage(next(self._ids), above.id, above.argv, above.program, executed=False, pid=pid)
        stage.cwd, stage.started = above.cwd, time.time()
        stage.streams = Streams(log=above.streams.log, silenced=above.streams.silenced)
        stage.captured.log_span = (log_size, log_size) if stage.streams.log else None
        self._sender.send("forked", (stage.id, above.id, pid, stage.started))
        return TracedProcess(pid, stage, above, self._listener.attend(stage, above))

    def executed(self, process: TracedProcess, argv: list[str], streams: observe.StreamTargets) -> bool:
        """Returns whether the process may stay traced."""
        stage, pid = process.stage, process.pid
        stage.rename(argv or stage.argv)
        stage.executed, stage.captured.stderr = True, b""
        observe.note_streams(stage, pid, process.parent.pid if process.parent else None, streams)
        process.named_files = observe.named_files(stage) if stage.is_kaldi else {}
        process.attention = self._listener.attend(stage, process.parent)
        self._sender.send("started", stage)
        if stage.program in _DEBUGGERS:
            self._note(
                "debugger",
                stage,
                f"{stage.program} and what it starts run unsupervised, because a process can have only one tracer",
            )
            if not stage.is_command:
                self._send_ended(stage)
            return False
        if not self._is_root and self._wants_privilege(stage.argv[0], pid):
            self._note(
                "set-uid",
                stage,
                f"{stage.program} is set-uid or set-gid, and gains no privilege while it is traced",
                "if it fails for that reason, use --supervisor wrappers",
            )
        return True

    def should_step(self, process: TracedProcess) -> bool:
        return process.attention is not None and self._listener.should_step(process.stage, process.attention)

    def at_system_call(self, process: TracedProcess) -> None:
        if process.attention:
            self._listener.at_system_call(process.pid, process.stage, process.attention)

    def signalled(self, process: TracedProcess, task: int, number: int, job: dict[int, TracedProcess]) -> None:
        stage = process.stage
        if number == signal.SIGPIPE:
            stage.note_broken_pipe(_pipe_being_written(task) or stage.streams.stdout_pipe or UNKNOWN_PIPE)
        elif number == signal.SIGXFSZ:
            stage.note_over_file_limit()
        elif number in _ENDING_SIGNALS and job.get(ptrace.signal_sender(task) or 0, process) is not process:
            stage.note_signal_from_job(number)
        if stage.is_command:
            self._sender.send("signalled", (number, time.time()))

    def exiting(self, process: TracedProcess, status: int) -> None:
        """The process is still there, with its files open, and its script has not cleaned up yet."""
        stage, pid = process.stage, process.pid
        stage.ended = time.time()
        if not stage.executed:
            span = stage.captured.log_span if stage.streams.log == procfs.link(pid, "fd/2") else None
            observe.note_streams(stage, pid, process.parent.pid if process.parent else None)
            stage.captured.log_span = span or (stage.captured.log_span and (0, 0))
        if status or (self._with_usage and stage.executed):
            observe.note_usage(stage, pid)
        if not (status or stage.is_kaldi):
            return
        observe.note_written(stage, process.named_files)
        if stage.streams.log:
            observe.note_log(stage, stage.streams.log)
        elif stage.is_kaldi and not stage.captured.heard_all and stage.signals.broken_pipe is None:
            recover_last_words(pid, stage)
        if status:
            stage.cwd = stage.cwd if stage.is_kaldi else procfs.link(pid, "cwd") or stage.cwd
            stage.host_at_failure = observe.host_at_failure(
                stage, pid, process.named_files if stage.signals.broken_pipe is None else {}
            )

    def ended(self, process: TracedProcess, status: int) -> None:
        stage = process.stage
        observe.note_status(stage, status)
        if not (stage.failed or stage.is_kaldi):
            stage.captured.stderr = b""
        self._send_ended(stage)

    def _send_ended(self, stage: Stage) -> None:
        stage.ended = stage.ended or time.time()
        self._sender.send("ended", stage)

    def _note(self, kind: str, stage: Stage, message: str, advice: str | None = None) -> None:
        note = Finding(codes.SUPERVISION_LIMITED, "note", message, advice, kind=kind, subject=stage.program)
        self._sender.send("note", note)

    def _wants_privilege(self, name: str, pid: int) -> bool:
        """Each name is looked at once."""
        if name in self._names or len(self._names) > _MAX_NAMES:
            return False
        self._names.add(name)
        if not (path := procfs.link(pid, "exe")):  # /proc hides it for just such programs
            import shutil

            path = shutil.which(name) or ""
        with contextlib.suppress(OSError):
            found = os.stat(path)
            set_uid = found.st_mode & stat.S_ISUID and found.st_uid != os.geteuid()
            return bool(set_uid or (found.st_mode & stat.S_ISGID and found.st_gid != os.getegid()))
        return False


def is_plain(argv: list[str], streams: observe.StreamTargets) -> bool:
    """Whether a new program can go on before it is recorded: nothing more is wanted from it at its start."""
    name = argv[0].rpartition("/")[2] if argv else "-"
    is_special = "-" in name or has_kaldi_name(name) or name in _DEBUGGERS or "/dev/fd/" in "".join(argv)
    return not is_special and (streams.log_size is not None or streams.stderr == "/dev/null")


def _pipe_being_written(task: int) -> int | None:
    call = procfs.read(task, "syscall").split()
    return procfs.pipe_number(procfs.link(task, f"fd/{int(call[1], 16)}")) if len(call) > 3 else None

"""Turns the stops of traced processes into Stage records, and sends them on."""

import contextlib
import itertools
import os
import signal
import stat
import time
from dataclasses import dataclass, field

from kaldicheck.findings import Finding
from kaldicheck.stages import UNKNOWN_PIPE, Stage
from kaldicheck.supervise import observe, procfs, ptrace
from kaldicheck.supervise.events import Sender
from kaldicheck.supervise.listener import Attention, Listener, recover_last_words

_DEBUGGERS = frozenset({"gdb", "gdbserver", "lldb", "lldb-server", "strace", "ltrace", "rr", "cuda-gdb", "proot"})
_ENDING_SIGNALS = frozenset({signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT})


@dataclass(eq=False, repr=False)
class Process:
    pid: int
    stage: Stage
    parent: Stage | None
    attention: Attention | None = None
    named_files: dict[str, observe.Signature | None] = field(default_factory=dict)
    signal_from_job: int | None = None


class Recorder:
    def __init__(self, sender: Sender) -> None:
        self._sender = sender
        self._listener = Listener()
        self._ids = itertools.count(1)
        self._set_id: dict[str, bool] = {}

    def command(self, pid: int, argv: list[str]) -> Process:
        stage = Stage(0, None, argv, is_command=True, executed=False, pid=pid, started=time.time())
        observe.note_streams(stage, pid, None)
        self._sender.send("started", stage)
        return Process(pid, stage, None)

    def forked(self, pid: int, parent: Process) -> Process:
        above = parent.stage
        stage = Stage(next(self._ids), above.id, above.argv, above.program, executed=False, pid=pid)
        stage.cwd, stage.log, stage.log_span, stage.silenced = above.cwd, above.log, above.log_span, above.silenced
        stage.started = time.time()
        if stage.log and (log := observe.signature(f"/proc/{pid}/fd/2")):
            stage.log_span = (log[1], log[1])
        self._sender.send("forked", (stage.id, above.id, pid, stage.started))
        return Process(pid, stage, above, self._listener.attend(stage, above))

    def executed(self, process: Process) -> bool:
        """Returns whether the process may stay traced."""
        stage, pid = process.stage, process.pid
        stage.rename(procfs.argv(pid) or stage.argv)
        stage.executed, stage.stderr = True, b""
        observe.note_streams(stage, pid, process.parent.pid if process.parent else None)
        process.named_files = observe.named_files(stage) if stage.is_kaldi else {}
        process.attention = self._listener.attend(stage, process.parent)
        self._sender.send("started", stage)
        if stage.program in _DEBUGGERS:
            self._note(
                f"{stage.program} and what it starts run unsupervised, because a process can have only one tracer"
            )
            if not stage.is_command:
                self._send_ended(stage)
            return False
        if self._wants_privilege(pid):
            self._note(
                f"{stage.program} is set-uid or set-gid, and gains no privilege while it is traced",
                "if it fails for that reason, use --supervisor wrappers",
            )
        return True

    def should_step(self, process: Process) -> bool:
        return process.attention is not None and self._listener.should_step(process.stage, process.attention)

    def at_system_call(self, process: Process) -> None:
        if process.attention:
            self._listener.at_system_call(process.pid, process.stage, process.attention)

    def signalled(self, process: Process, task: int, number: int, job: dict[int, Process]) -> None:
        stage = process.stage
        if number == signal.SIGPIPE:
            stage.broken_pipe = _pipe_being_written(task) or stage.stdout_pipe or UNKNOWN_PIPE
        elif number == signal.SIGXFSZ:
            stage.over_file_limit = True
        elif number in _ENDING_SIGNALS and job.get(ptrace.signal_sender(task) or 0, process) is not process:
            process.signal_from_job = number
        if stage.is_command and number != signal.SIGCHLD:
            self._sender.send("signalled", (number, time.time()))

    def exiting(self, process: Process, status: int) -> None:
        """The process is still there, with its files open, and its script has not cleaned up yet."""
        stage, pid = process.stage, process.pid
        stage.ended = time.time()
        if not stage.executed:
            span = stage.log_span if stage.log == procfs.link(pid, "fd/2") else None
            observe.note_streams(stage, pid, process.parent.pid if process.parent else None)
            stage.log_span = span or (stage.log_span and (0, 0))
        if status or stage.is_kaldi or (stage.executed and (stage.stdin_pipe or stage.stdout_pipe)):
            observe.note_usage(stage, pid)
        if not (status or stage.is_kaldi):
            return
        observe.note_written(stage, process.named_files)
        if stage.log:
            observe.note_log(stage, stage.log)
        elif stage.is_kaldi and not stage.heard_all and stage.broken_pipe is None:
            recover_last_words(pid, stage)
        if status:
            stage.moment = observe.moment_of_failure(
                stage, pid, process.named_files if stage.broken_pipe is None else {}
            )

    def ended(self, process: Process, status: int) -> None:
        stage = process.stage
        observe.note_status(stage, status)
        stage.signalled_by_job = stage.signal is not None and stage.signal == process.signal_from_job
        if not (stage.failed or stage.is_kaldi):
            stage.stderr = b""
        self._send_ended(stage)

    def _send_ended(self, stage: Stage) -> None:
        stage.ended = stage.ended or time.time()
        self._sender.send("ended", stage)

    def _note(self, message: str, advice: str | None = None) -> None:
        self._sender.send("note", Finding("supervision-limited", "note", message, advice))

    def _wants_privilege(self, pid: int) -> bool:
        path = procfs.link(pid, "exe")
        if not path:  # /proc hides it for just such programs
            import shutil

            path = shutil.which((procfs.argv(pid) or [""])[0]) or ""
        if path not in self._set_id:
            self._set_id[path] = False
            with contextlib.suppress(OSError):
                found = os.stat(path)
                set_uid = found.st_mode & stat.S_ISUID and found.st_uid != os.geteuid()
                set_gid = found.st_mode & stat.S_ISGID and found.st_gid != os.getegid()
                self._set_id[path] = os.geteuid() != 0 and bool(set_uid or set_gid)
        return self._set_id[path]


def _pipe_being_written(task: int) -> int | None:
    call = procfs.read(task, "syscall").split()
    return procfs.pipe_number(procfs.link(task, f"fd/{int(call[1], 16)}")) if len(call) > 3 else None

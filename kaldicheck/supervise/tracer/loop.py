"""The tracer: a process of its own that follows the command's tree and resumes every task that stops.

When it ends, for whatever reason, the kernel lets go of all its tasks and the job runs on.
"""

import contextlib
import os
import signal
import time

from kaldicheck.supervise import procfs
from kaldicheck.supervise.events import Sender
from kaldicheck.supervise.observe import read_streams, regular_size
from kaldicheck.supervise.tracer import ptrace
from kaldicheck.supervise.tracer.recorder import Recorder, TracedProcess, is_plain

_STOP_SIGNALS = frozenset({signal.SIGSTOP, signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU})
# A look at a dead mount would hold up the whole job, so SIGALRM ends a tracer that is stuck this long.
_STUCK_SECONDS = 60
_FIRST_STOP = ptrace.EVENT_STOP << 16 | signal.SIGTRAP << 8 | 0x7F
_WAKING = (signal.SIGCHLD, signal.SIGTERM)
_PARENT_SECONDS = 0.002


class Tracer:
    """Every moment spent on a stopped task is added to the job's time, so tasks are resumed as early as can be."""

    def __init__(self, sender: Sender, with_usage: bool) -> None:
        self._sender = sender
        self._recorder = Recorder(sender, with_usage)
        self._tasks: dict[int, TracedProcess] = {}
        self._strangers: dict[int, int] = {}  # new tasks that stopped before the event of the fork that made them
        self._ahead_of_parent: set[int] = set()  # those that could not wait for it
        self._dismissed = False

    def follow(self, pid: int, argv: list[str]) -> None:
        """Trace a seized process and its descendants until none is left, or SIGTERM arrives."""
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGALRM])
        signal.pthread_sigmask(signal.SIG_BLOCK, _WAKING)
        self._tasks[pid] = self._recorder.command(pid, argv)
        with contextlib.suppress(ChildProcessError):
            while not self._dismissed:
                self._turn()
        self._sender.finish(lambda: self._dismissed or self._was_dismissed())

    def _turn(self) -> None:
        task, status = os.waitpid(-1, ptrace.WAIT_ALL | os.WNOHANG)
        if task:
            self._handle(task, status)
        due = self._sender.due
        if due and (left := due - time.monotonic()) <= 0:
            self._sender.flush()
            self._dismissed = self._was_dismissed()
        elif not task:
            self._sleep(_PARENT_SECONDS if self._strangers else left if due else 60)

    def _was_dismissed(self) -> bool:
        return signal.SIGTERM in signal.sigpending()

    def _sleep(self, seconds: float) -> None:
        woken = signal.sigtimedwait(_WAKING, seconds)
        self._dismissed = woken is not None and woken.si_signo == signal.SIGTERM
        while self._strangers and not woken:  # a parent that is killed as it forks reports nothing
            task, status = self._strangers.popitem()
            self._ahead_of_parent.add(task)
            self._stopped(task, status, self._adopt(task, None))

    def _handle(self, task: int, status: int) -> None:
        if status & 0xFF != 0x7F:
            self._gone(task, status)
        elif process := self._tasks.get(task):
            self._stopped(task, status, process)
        elif status >> 16 == ptrace.EVENT_STOP:
            self._strangers[task] = status
        else:
            self._stopped(task, status, None)

    def _stopped(self, task: int, status: int, process: TracedProcess | None) -> None:
        number, event = (status >> 8) & 0xFF, status >> 16
        if event == ptrace.EVENT_STOP and number in _STOP_SIGNALS:
            ptrace.resume(ptrace.LISTEN, task)  # it stays stopped until SIGCONT, as it would alone
        elif process is None or event == ptrace.EVENT_STOP:
            self._resume(task, process, 0 if event or number == ptrace.SYSCALL_STOP else number)
        elif number == ptrace.SYSCALL_STOP:
            self._recorder.at_system_call(process)
            self._resume(task, process)
        elif not event:
            try:
                if number != signal.SIGCHLD:
                    self._recorder.signalled(process, task, number, self._tasks)
            finally:  # the signal would be lost with the tracer
                self._resume(task, process, number)
        elif (detail := ptrace.event_message(task)) is not None:  # else it was killed meanwhile
            signal.alarm(_STUCK_SECONDS)
            if event == ptrace.EVENT_EXEC:
                self._executed(task, process, detail)
            elif event == ptrace.EVENT_EXIT:
                if task == process.pid:
                    self._recorder.exiting(process, detail)
                self._resume(task, process)
            else:
                self._resume(task, process)
                self._born(detail, process, event)
            signal.alarm(0)

    def _resume(self, task: int, process: TracedProcess | None, number: int = 0) -> None:
        steps = process and process.attention and task == process.pid and self._recorder.should_step(process)
        ptrace.resume(ptrace.SYSCALL if steps else ptrace.CONTINUE, task, number)

    def _executed(self, task: int, process: TracedProcess, caller: int) -> None:
        if caller != task:  # a thread called exec, and has taken over its leader's id
            self._tasks.pop(caller, None)
        argv, streams = procfs.argv(task), read_streams(task)
        if is_plain(argv, streams) and not self._sender.pauses:
            ptrace.resume(ptrace.CONTINUE, task)
            self._recorder.executed(process, argv, streams)
            process.attention = None
        elif self._recorder.executed(process, argv, streams):
            signal.alarm(0)  # a judge that Ctrl-Z stopped answers late
            self._sender.pause()
            self._resume(task, process)
        else:
            del self._tasks[task]
            ptrace.resume(ptrace.DETACH, task)

    def _born(self, task: int, parent: TracedProcess, event: int) -> None:
        if task in self._ahead_of_parent:
            self._ahead_of_parent.remove(task)
            return
        status = self._strangers.pop(task, None)
        if event == ptrace.EVENT_CLONE:
            self._adopt(task, parent)
        else:
            log_size = parent.stage.streams.log and regular_size(parent.stage.streams.log)
            if parent.stage.streams.log and status == _FIRST_STOP:  # there is nothing to listen for
                ptrace.resume(ptrace.CONTINUE, task)
                status = None
            self._tasks[task] = self._recorder.forked(task, parent, log_size or 0)
        if status is not None:
            self._stopped(task, status, self._tasks.get(task))

    def _adopt(self, task: int, creator: TracedProcess | None) -> TracedProcess | None:
        """Register a new task that may be a thread or a process."""
        status = procfs.read(task, "status")
        leader = procfs.number(status, b"Tgid")
        if leader != task:
            process = self._tasks.get(leader or 0)
        else:
            parent = creator or self._tasks.get(procfs.number(status, b"PPid") or 0)
            process = self._recorder.forked(task, parent, 0) if parent else None
        if process:
            self._tasks[task] = process
        return process

    def _gone(self, task: int, status: int) -> None:
        process = self._tasks.pop(task, None)
        self._strangers.pop(task, None)
        if process is None:
            self._ahead_of_parent.add(task)
        elif task == process.pid:
            self._recorder.ended(process, status)

"""The tracer: a process of its own that follows the command's tree and resumes every task that stops.

When it ends, for whatever reason, the kernel lets go of all its tasks and the job runs on.
"""

import contextlib
import os
import signal

from kaldicheck.supervise import procfs, ptrace
from kaldicheck.supervise.events import Sender
from kaldicheck.supervise.recorder import Process, Recorder

_STOP_SIGNALS = frozenset({signal.SIGSTOP, signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU})
# A look at a dead mount would hold up the whole job, so SIGALRM ends a tracer that is stuck this long.
_STUCK_SECONDS = 60


class _Dismissed(Exception):
    pass


class Tracer:
    def __init__(self, sender: Sender) -> None:
        self._sender = sender
        self._recorder = Recorder(sender)
        self._tasks: dict[int, Process] = {}
        self._ahead_of_parent: set[int] = set()  # tasks that reported before the event of the fork that made them
        self._idle = False
        self._dismissed = False

    def follow(self, pid: int, argv: list[str]) -> None:
        """Trace a seized process and its descendants until none is left, or SIGTERM arrives."""
        signal.signal(signal.SIGTERM, self._dismiss)
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM, signal.SIGALRM])
        self._tasks[pid] = self._recorder.command(pid, argv)
        with contextlib.suppress(ChildProcessError, _Dismissed):
            while not self._dismissed:
                self._handle(*self._next_stop())
        self._sender.finish(lambda: self._dismissed)

    def _dismiss(self, _number: int, _frame: object) -> None:
        self._dismissed = True
        if self._idle:
            raise _Dismissed

    def _next_stop(self) -> tuple[int, int]:
        while self._sender.backlog and not self._dismissed:
            task, status = os.waitpid(-1, ptrace.WAIT_ALL | os.WNOHANG)
            if task:
                return task, status
            self._sender.flush(wait=0.001)
        self._idle = True
        try:
            return os.waitpid(-1, ptrace.WAIT_ALL)
        finally:
            self._idle = False

    def _handle(self, task: int, status: int) -> None:
        if status & 0xFF != 0x7F:
            self._gone(task, status)
            return
        process = self._tasks.get(task)
        if process is None:
            self._ahead_of_parent.add(task)
            process = self._adopt(task, None)
        number, event = (status >> 8) & 0xFF, status >> 16
        request = ptrace.CONTINUE
        deliver = 0 if event or number == ptrace.SYSCALL_STOP else number
        try:
            if event == ptrace.EVENT_STOP and number in _STOP_SIGNALS:
                request = ptrace.LISTEN  # it stays stopped until SIGCONT, as it would alone
            elif process and not self._record(process, task, number, event):
                request = ptrace.DETACH
                del self._tasks[task]
            elif process and task == process.pid and self._recorder.should_step(process):
                request = ptrace.SYSCALL
        finally:
            ptrace.resume(request, task, deliver)

    def _record(self, process: Process, task: int, number: int, event: int) -> bool:
        """Returns whether the task stays traced."""
        if number == ptrace.SYSCALL_STOP:
            self._recorder.at_system_call(process)
        elif not event:
            self._recorder.signalled(process, task, number, self._tasks)
        elif event != ptrace.EVENT_STOP:
            signal.alarm(_STUCK_SECONDS)
            try:
                return self._record_event(process, task, event, ptrace.event_message(task))
            finally:
                signal.alarm(0)
        return True

    def _record_event(self, process: Process, task: int, event: int, detail: int | None) -> bool:
        if detail is None:
            return True
        if event == ptrace.EVENT_EXEC:
            if detail != task:  # a thread called exec, and has taken over its leader's id
                self._tasks.pop(detail, None)
            stays = self._recorder.executed(process)
            signal.alarm(0)  # a judge that Ctrl-Z stopped answers late
            self._sender.pause()
            return stays
        if event == ptrace.EVENT_EXIT:
            if task == process.pid:
                self._recorder.exiting(process, detail)
        elif detail in self._ahead_of_parent:
            self._ahead_of_parent.remove(detail)
        elif event == ptrace.EVENT_CLONE:
            self._adopt(detail, process)
        else:
            self._tasks[detail] = self._recorder.forked(detail, process)
        return True

    def _adopt(self, task: int, creator: Process | None) -> Process | None:
        """Register a new task that may be a thread or a process."""
        status = procfs.read(task, "status")
        leader = procfs.number(status, b"Tgid")
        if leader != task:
            process = self._tasks.get(leader or 0)
        else:
            parent = creator or self._tasks.get(procfs.number(status, b"PPid") or 0)
            process = self._recorder.forked(task, parent) if parent else None
        if process:
            self._tasks[task] = process
        return process

    def _gone(self, task: int, status: int) -> None:
        process = self._tasks.pop(task, None)
        if process is None:
            self._ahead_of_parent.add(task)
        elif task == process.pid:
            self._recorder.ended(process, status)

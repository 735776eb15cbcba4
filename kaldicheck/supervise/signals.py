"""Passes on to the command the signals that its caller aims at kaldicheck."""

import contextlib
import os
import signal
import time
from collections import deque
from typing import NamedTuple

from kaldicheck.supervise.group_signals import GroupMember, sender_of

ENDING = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM)
_HELD_BACK = signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}
_FROM_A_TERMINAL = {*ENDING, signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU, signal.SIGCONT, signal.SIGWINCH}
# `pkill` and schedulers signal one process after another. This is how long the command's own may take to come.
_DELAY = 0.05


class SignalState:
    """Holds back every signal, and remembers how the caller had set them."""

    def __enter__(self) -> "SignalState":
        self._mask = signal.pthread_sigmask(signal.SIG_BLOCK, _HELD_BACK)
        self._ignored_children = signal.getsignal(signal.SIGCHLD) == signal.SIG_IGN
        if self._ignored_children:  # the kernel would discard the command's status
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        return self

    def __exit__(self, *_error: object) -> None:
        while signal.sigtimedwait(_HELD_BACK - {signal.SIGCHLD, *self._mask}, 0):
            pass
        self._restore()

    def pass_to_command(self) -> None:
        # Python ignores the first two for itself, and the handlers of the rest must not run before exec.
        for number in (signal.SIGPIPE, signal.SIGXFSZ, *(n for n in _HELD_BACK if callable(signal.getsignal(n)))):
            signal.signal(number, signal.SIG_DFL)
        self._restore()

    def _restore(self) -> None:
        if self._ignored_children:
            signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_SETMASK, self._mask)


class _Arrival(NamedTuple):
    number: int
    sender: int  # 0 is the kernel
    time: float


class SignalForwarder:
    """Each signal reaches the command as often as it would alone, and at the same intervals."""

    def __init__(self, command: int) -> None:
        self.interrupted: tuple[int, float] | None = None  # the latest ending signal from outside, and its time
        self.resumed = 0.0  # when it last went on after a stop
        self.window_changed = False
        self._command = command
        self._waiting: deque[_Arrival] = deque()
        self._at_group: deque[_Arrival] = deque(maxlen=1000)
        self._at_command: deque[_Arrival] = deque(maxlen=1000)
        self._member: GroupMember | None = None
        with contextlib.suppress(OSError):
            self._member = GroupMember(command)

    def note_delivery(self, number: int, sender: int, when: float) -> None:
        """From the tracer, on another thread."""
        self._at_command.append(_Arrival(number, sender, when))

    def attend(self, seconds: float) -> None:
        """Wait this long at most for a signal, SIGCHLD included, and pass on those that are due."""
        self.take(min(seconds, max(0, self._waiting[0].time + _DELAY - time.time())) if self._waiting else seconds)
        if self._waiting and self._waiting[0].time + _DELAY <= time.time():
            self._ask_the_group()
            self._pass_on(self._waiting.popleft())

    def stop_too(self, number: int, whole_group: bool) -> None:
        """The caller's shell sees only this process, and takes the terminal back once it stops."""
        self.take(0)
        self._waiting = deque(arrival for arrival in self._waiting if arrival.number not in (number, signal.SIGCONT))
        if self._member:
            self._member.wake_with_command()
        os.kill(0 if whole_group else os.getpid(), number)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [number])
        signal.pthread_sigmask(signal.SIG_BLOCK, [number])
        self.resumed = time.time()
        self._ask_the_group()

    def close(self) -> None:
        if self._member:
            self._member.close()

    def take(self, seconds: float) -> None:
        """Note the signals that have come, waiting this long for the first."""
        # Python makes up a result if this process was stopped in the call.
        while (caught := signal.sigtimedwait(_HELD_BACK, seconds)) and caught.si_signo in _HELD_BACK:
            number, sender, now, seconds = caught.si_signo, sender_of(caught), time.time(), 0
            if number in ENDING and signal.getsignal(number) != signal.SIG_IGN:
                self.interrupted = (number, now)
            if number == signal.SIGCONT:
                self.resumed = now
            self.window_changed |= number in (signal.SIGWINCH, signal.SIGCONT)
            is_own = sender in (os.getpid(), self._member.pid if self._member else None)
            # An alarm that the caller left running is the command's; all else from the kernel is about this process.
            if not is_own and (sender or caught.si_code <= 0 or number in _FROM_A_TERMINAL or number == signal.SIGALRM):
                self._waiting.append(_Arrival(number, sender, now))

    def _ask_the_group(self) -> None:
        arrived = self._member.arrived() if self._member else []
        self.take(0)  # so that no signal that the member has told of is stamped later than its word
        self._at_group.extend(_Arrival(number, sender, time.time()) for number, sender in arrived)

    def _pass_on(self, arrival: _Arrival) -> None:
        number, sender, when = arrival
        went_to_group = any(seen[:2] == arrival[:2] and seen.time >= when for seen in self._at_group)
        if not self._member:
            went_to_group = not sender and number != signal.SIGALRM
        with contextlib.suppress(OSError):
            if went_to_group:
                if has_left_its_job(self._command):
                    os.killpg(self._command, number)
            elif sender == self._command:
                os.kill(os.getppid(), number)  # `kill $PPID`
            elif not any(seen[:2] == arrival[:2] and abs(seen.time - when) < _DELAY for seen in list(self._at_command)):
                os.kill(self._command, number)


def has_left_its_job(command: int) -> bool:
    """Whether the command made a process group of its own, as `timeout` does, where alone it would lead this one."""
    with contextlib.suppress(OSError):
        return os.getpgrp() == os.getpid() and os.getpgid(command) == command and os.getsid(command) == os.getsid(0)
    return False

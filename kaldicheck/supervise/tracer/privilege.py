"""Gives a set-uid, set-gid or file-capability program the privilege that the kernel withholds from a traced exec.

At the exec stop nothing of the program has run. Its first system call is turned into a second exec, with the words and
the environment that still lie on its stack, and it is let go just before that.
"""

import contextlib
import os
import signal

from kaldicheck.supervise import procfs
from kaldicheck.supervise.tracer import ptrace

_SIGPROCMASK, _ACCESS, _EXECVE = 14, 21, 59
_AT_SECURE, _AT_EXECFN = 23, 31
_UNBLOCKABLE = 1 << signal.SIGKILL - 1 | 1 << signal.SIGSTOP - 1
_ALL_SIGNALS = (1 << 64) - 1
_BELOW_THE_STACK = 1024  # unused as the first call is made, and soon gone with the rest


class Ended(Exception):
    """The task was killed meanwhile. Its last stop and its status are still to be waited for."""


def start_again_untraced(task: int, is_privileged: bool | None) -> None:
    """Detach a task that has stopped at exec. Raises Ended.

    `is_privileged` is None if /proc hides the program. A second exec does an ordinary one no harm.
    """
    at_exec, mask = ptrace.registers(task), ptrace.signal_mask(task)
    if at_exec is None or mask is None:
        ptrace.resume(ptrace.DETACH, task)
        return
    program = _Program(task)
    words = at_exec.stack + 8
    with contextlib.suppress(OSError):
        variables = words + 8 * (program.word_at(at_exec.stack) + 1)
        from_kernel = program.auxiliary_vector(variables)
        path = from_kernel[_AT_EXECFN]
        if is_privileged:
            path = _own_path(task, path, program.first_call.stack - _BELOW_THE_STACK)
        elif program.text_at(path) in _interpreted(procfs.argv(task)):
            path = program.word_at(words) if from_kernel.get(_AT_SECURE) else 0  # its interpreter is what gains
        if path and program.call(_ACCESS, [path, os.X_OK]) == 0:
            ptrace.set_registers(task, program.first_call.entering(_EXECVE, [path, words, variables]))
    ptrace.set_signal_mask(task, mask)
    ptrace.resume(ptrace.DETACH, task)
    if program.was_told_to_stop:
        os.kill(task, signal.SIGSTOP)


def _interpreted(argv: list[str]) -> list[str]:
    """The words that may be a script, which the kernel has put behind its interpreter and that one's option."""
    return [word for word in argv[1:3] if word != argv[0]]


def _own_path(task: int, given: int, spare: int) -> int:
    """The address of the path that was executed, unless that names a script or a descriptor that is closed by now."""
    name = os.fsdecode(procfs.memory(task, given, 4096).partition(b"\0")[0])
    with contextlib.suppress(OSError):
        start = f"/proc/{task}/{'root' if name.startswith('/') else 'cwd'}"
        if os.path.samefile(f"{start}/{name}", f"/proc/{task}/exe"):
            return given
    with contextlib.suppress(OSError), open(f"/proc/{task}/mem", "r+b", buffering=0) as memory:
        os.pwrite(memory.fileno(), b"/proc/self/exe\0", spare)
        return spare
    return given


class _Program:
    """A task that is held as it enters its first system call. Its signals wait meanwhile."""

    def __init__(self, task: int) -> None:
        self._task = task
        self.was_told_to_stop = False
        self._mask_after_call = 0
        self._step()  # out of the exec
        self.first_call = self._step()

    def auxiliary_vector(self, variables: int) -> dict[int, int]:
        """It follows the variables, after one null pointer, or more if the loader has dropped unsafe ones."""
        place, found = variables, {}
        while self.word_at(place):
            place += 8
        while not self.word_at(place):
            place += 8
        while kind := self.word_at(place):
            found[kind], place = self.word_at(place + 8), place + 16
        return found

    def text_at(self, address: int) -> str:
        """For the path at the top of the stack, which a null word follows."""
        text = b""
        while b"\0" not in text:
            text += self.word_at(address + len(text)).to_bytes(8, "little")
        return os.fsdecode(text.partition(b"\0")[0])

    def word_at(self, address: int) -> int:
        """Such a program is often closed to /proc. So it takes the word for its signal mask, which ptrace shows.

        Two signals cannot be blocked, so their bits are taken from the word that starts one byte later.
        """
        return self._as_mask(address) | self._as_mask(address + 1) << 8 & _UNBLOCKABLE

    def _as_mask(self, address: int) -> int:
        if error := self.call(_SIGPROCMASK, [signal.SIG_SETMASK, address, 0, 8]):
            raise OSError(-error, "its stack cannot be read")
        return self._mask_after_call

    def call(self, number: int, arguments: list[int]) -> int:
        """Have it make this call, and come back to its first."""
        ptrace.set_registers(self._task, self.first_call.entering(number, arguments))
        result, self._mask_after_call = self._step().result, ptrace.signal_mask(self._task) or 0
        ptrace.set_registers(self._task, self.first_call.calling(self.first_call.number, self.first_call.arguments))
        self._step()
        return result

    def _step(self) -> ptrace.Registers:
        """On to the next start or end of a call."""
        ptrace.set_signal_mask(self._task, _ALL_SIGNALS)
        number = 0
        while True:
            ptrace.resume(ptrace.SYSCALL, self._task, number)
            event = os.waitid(os.P_PID, self._task, os.WEXITED | os.WSTOPPED | os.WNOWAIT | ptrace.WAIT_ALL)
            if not event or event.si_code != os.CLD_TRAPPED or event.si_status >> 8 == ptrace.EVENT_EXIT:
                raise Ended
            stop = ptrace.read_stop(os.waitpid(self._task, ptrace.WAIT_ALL)[1])
            if stop.at_system_call and (registers := ptrace.registers(self._task)):
                return registers
            self.was_told_to_stop |= stop.signal == signal.SIGSTOP
            number = 0 if stop.signal == signal.SIGSTOP else stop.signal

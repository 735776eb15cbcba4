"""The few ptrace and prctl calls that the tracer needs, through ctypes."""

import ctypes
import os
import struct

WAIT_ALL = 0x40000000  # __WALL: threads too

CONTINUE, DETACH, SYSCALL, LISTEN = 7, 17, 24, 0x4208
_GET_EVENT_MESSAGE, _GET_SIGINFO, _SEIZE, _GET_SYSCALL_INFO = 0x4201, 0x4202, 0x4206, 0x420E
EVENT_FORK, EVENT_VFORK, EVENT_CLONE, EVENT_EXEC, EVENT_EXIT, EVENT_STOP = 1, 2, 3, 4, 6, 128
SYSCALL_STOP = 0x85

# Never PTRACE_O_EXITKILL: the job must outlive its tracer.
_OPTIONS = 1 | sum(1 << event for event in (EVENT_FORK, EVENT_VFORK, EVENT_CLONE, EVENT_EXEC, EVENT_EXIT))
_PR_SET_PDEATHSIG, _PR_SET_NAME, _PR_SET_PTRACER = 1, 15, 0x59616D61

_libc = ctypes.CDLL(None, use_errno=True)
_ptrace = _libc.ptrace
_ptrace.argtypes = (ctypes.c_long,) * 4
_ptrace.restype = ctypes.c_long
_buffer = ctypes.create_string_buffer(128)
_address = ctypes.addressof(_buffer)
_SYSCALL_ENTRY = struct.Struct("B23x4Q")


def seize(pid: int) -> None:
    if _ptrace(_SEIZE, pid, 0, _OPTIONS) < 0:
        number = ctypes.get_errno()
        raise OSError(number, os.strerror(number))


def resume(request: int, pid: int, signal: int = 0) -> None:
    """Fails only if the task was killed meanwhile, and waitpid then tells."""
    _ptrace(request, pid, 0, signal)


def event_message(pid: int) -> int | None:
    if _ptrace(_GET_EVENT_MESSAGE, pid, 0, _address) < 0:
        return None
    return int(struct.unpack_from("L", _buffer)[0])


def signal_sender(pid: int) -> int | None:
    """At a signal stop: the process that sent it, or None if the kernel did."""
    if _ptrace(_GET_SIGINFO, pid, 0, _address) < 0:
        return None
    code, sender = struct.unpack_from("8xi4xi", _buffer)
    return int(sender) if code <= 0 else None


def syscall_entry(pid: int) -> tuple[int, ...] | None:
    """At a system-call stop: the number and three arguments, or None on the way out. Needs Linux 5.3."""
    if _ptrace(_GET_SYSCALL_INFO, pid, 128, _address) < 0:
        return None
    values = _SYSCALL_ENTRY.unpack_from(_buffer)
    return values[1:] if values[0] == 1 else None


def allow_tracing_from(pid: int) -> None:
    """Under Yama only ancestors may trace a process, unless it names another family."""
    _libc.prctl(_PR_SET_PTRACER, ctypes.c_ulong(pid), 0, 0, 0)


def signal_at_parent_death(signal: int) -> None:
    _libc.prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal), 0, 0, 0)


def name_this_process(name: str) -> None:
    _libc.prctl(_PR_SET_NAME, name.encode(), 0, 0, 0)

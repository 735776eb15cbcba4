"""The system calls of x86-64 Linux that a signal cuts short for good, and what is left to do of each.

The kernel starts all others again by itself, if no handler ran.
"""

import contextlib
import ctypes
import errno
import os
import stat
import struct
from dataclasses import dataclass, field

from kaldicheck.supervise import procfs
from kaldicheck.supervise.tracer.ptrace import Registers

_READ, _WRITE, _READV, _WRITEV, _SENDFILE, _CONNECT, _ACCEPT = 0, 1, 19, 20, 40, 42, 43
_SENDTO, _RECVFROM, _SENDMSG, _RECVMSG, _SEMOP, _SIGTIMEDWAIT = 44, 45, 46, 47, 65, 128
_IO_GETEVENTS, _SEMTIMEDOP, _EPOLL_WAIT, _EPOLL_PWAIT, _ACCEPT4, _RECVMMSG = 208, 220, 232, 281, 288, 299
_SENDMMSG, _GETRANDOM, _PWRITEV2, _IO_URING_ENTER, _PIDFD_GETFD, _EPOLL_PWAIT2 = 307, 318, 328, 426, 438, 441

_WRITES = frozenset({_WRITE, _WRITEV, _PWRITEV2, _SENDTO, _SENDMSG, _SENDFILE})
_SENDS = _WRITES | {_CONNECT, _SENDMMSG}
_RECEIVES = frozenset({_READ, _READV, _RECVFROM, _RECVMSG, _RECVMMSG, _ACCEPT, _ACCEPT4})
# The argument that points to the time limit, and the result when that runs out.
_TIMED = {
    _EPOLL_PWAIT2: (3, 0),
    _IO_GETEVENTS: (4, 0),
    _SIGTIMEDWAIT: (2, -errno.EAGAIN),
    _SEMTIMEDOP: (3, -errno.EAGAIN),
}
_WAITS = frozenset({*_TIMED, _EPOLL_WAIT, _EPOLL_PWAIT, _SEMOP, _IO_URING_ENTER})

_MSG_PEEK, _MSG_DONTWAIT, _MSG_WAITALL = 0x2, 0x40, 0x100
_SOL_SOCKET, _SO_TYPE, _SO_RCVTIMEO, _SO_SNDTIMEO, _SOCK_STREAM = 1, 3, 20, 21, 1
_URING_EXTENDED, _URING_ABSOLUTE = 0x8, 0x20
_MOST_IN_ONE_CALL = 0x7FFFF000
_TERMINAL_MAJORS = frozenset({4, 5, *range(136, 144)})
_ENDLESS_DEVICES = ("/dev/zero", "/dev/full", "/dev/random", "/dev/urandom")

_libc = ctypes.CDLL(None)


@dataclass(eq=False, repr=False)
class CutCall:
    """A call that returned early. `pieces` is what it has yet to move: addresses and sizes."""

    registers: Registers  # as it returned
    result: int  # what it would return if it ended now
    pieces: list[tuple[int, int]] = field(default_factory=list)
    time_limit: float | None = None
    result_at_time_limit: int = 0
    deadline: float | None = None  # by time.monotonic

    def count(self, moved: int) -> None:
        self.result += moved
        while self.pieces and moved >= self.pieces[0][1]:
            moved -= self.pieces.pop(0)[1]
        if self.pieces:
            address, size = self.pieces[0]
            self.pieces[0] = (address + moved, size - moved)

    def next_step(self) -> Registers:
        """A vector is finished a piece at a time, by plain calls, so that the job's memory stays untouched."""
        number, arguments = self.registers.number, self.registers.arguments
        if not self.pieces:
            return self.registers.calling(number, arguments)
        address, size = self.pieces[0]
        if number == _GETRANDOM:
            return self.registers.calling(number, [address, size])
        if number == _SENDFILE:
            return self.registers.calling(number, [*arguments[:3], size])
        if number == _SENDMSG:
            return self.registers.calling(_SENDTO, [arguments[0], address, size, arguments[2], 0, 0])
        return self.registers.calling(
            _WRITE if number in (_WRITEV, _PWRITEV2) else number, [arguments[0], address, size]
        )


def can_be_cut(number: int) -> bool:
    return number in _WRITES or number in _WAITS or number == _RECVFROM


def cut_call(task: int, pid: int, registers: Registers) -> CutCall | None:
    """None if the call that has just returned is complete. Raises OSError if a write cannot be looked at."""
    number, result = registers.number, registers.result
    if result == -errno.EINTR and (number in _WAITS or number in _SENDS or number in _RECEIVES):
        return CutCall(registers, result, [], *_time_limit(task, pid, registers))
    if result <= 0 or not (pieces := _pieces(task, registers)):
        return None
    call = CutCall(registers, 0, pieces)
    call.count(result)
    if not call.pieces or not _waits_for_all(task, pid, registers):
        return None
    call.time_limit = _time_limit(task, pid, registers)[0]
    return call


def _pieces(task: int, registers: Registers) -> list[tuple[int, int]]:
    number, arguments = registers.number, registers.arguments
    if number in (_READ, _WRITE, _SENDTO, _RECVFROM):
        pieces = [(arguments[1], arguments[2])]
    elif number == _GETRANDOM:
        pieces = [(arguments[0], arguments[1])]
    elif number == _SENDFILE:
        pieces = [(0, arguments[3])]
    elif number in (_WRITEV, _PWRITEV2, _SENDMSG):
        vector, count = _words(task, arguments[1] + 16, 2) if number == _SENDMSG else arguments[1:3]
        words = _words(task, vector, 2 * _int(count))
        pieces = list(zip(words[::2], words[1::2], strict=True))
    else:
        return []
    room, kept = _MOST_IN_ONE_CALL, []
    for address, size in pieces:
        if size := min(size % (1 << 64), room):
            kept.append((address, size))
            room -= size
    return kept


def _waits_for_all(task: int, pid: int, registers: Registers) -> bool:
    """Whether only a signal, an error or a time limit makes this call move less than it was asked to."""
    number, arguments = registers.number, registers.arguments
    fd = _int(arguments[0])
    if number == _GETRANDOM:
        return True
    if number == _READ:
        return procfs.link(task, f"fd/{fd}") in _ENDLESS_DEVICES
    flags = {_SENDTO: arguments[3], _RECVFROM: arguments[3], _SENDMSG: arguments[2]}.get(number, 0)
    if flags & (_MSG_DONTWAIT | _MSG_PEEK) or (number == _PWRITEV2 and _int(arguments[5])):
        return False
    if not (mode := procfs.read(task, f"fdinfo/{fd}").partition(b"flags:")[2].split()[:1]):
        return False  # another thread has closed it
    if int(mode[0], 8) & os.O_NONBLOCK:
        return False
    if number == _RECVFROM:  # on any other socket, a second call would take the next message
        return bool(flags & _MSG_WAITALL) and _socket_option(pid, fd, _SO_TYPE)[0] == _SOCK_STREAM
    found = os.stat(f"/proc/{task}/fd/{fd}")
    if stat.S_ISSOCK(found.st_mode) or number == _SENDFILE:
        return stat.S_ISSOCK(found.st_mode)
    return stat.S_ISFIFO(found.st_mode) or (stat.S_ISCHR(found.st_mode) and os.major(found.st_rdev) in _TERMINAL_MAJORS)


def _time_limit(task: int, pid: int, registers: Registers) -> tuple[float | None, int]:
    """In seconds, and what the call returns when it runs out."""
    number, arguments = registers.number, registers.arguments
    if number in (_EPOLL_WAIT, _EPOLL_PWAIT):
        return None if _int(arguments[3]) < 0 else _int(arguments[3]) / 1000, 0
    with contextlib.suppress(OSError):
        if number in _TIMED:
            place, result = _TIMED[number]
            return _seconds_at(task, arguments[place]), result
        if number == _IO_URING_ENTER and arguments[3] & (_URING_EXTENDED | _URING_ABSOLUTE) == _URING_EXTENDED:
            return _seconds_at(task, _words(task, arguments[4] + 16, 1)[0]), -errno.ETIME
    fd = _int(arguments[0])
    if (number in _SENDS or number in _RECEIVES) and procfs.link(task, f"fd/{fd}").startswith("socket:"):
        seconds, microseconds = _socket_option(pid, fd, _SO_SNDTIMEO if number in _SENDS else _SO_RCVTIMEO)
        return seconds + microseconds / 1e6 or None, -errno.EINPROGRESS if number == _CONNECT else -errno.EAGAIN
    return None, 0


def _seconds_at(task: int, address: int) -> float | None:
    if not address:
        return None
    seconds, nanoseconds = _words(task, address, 2)
    return seconds + nanoseconds / 1e9


def _socket_option(pid: int, fd: int, option: int) -> tuple[int, int]:
    """Zeros before Linux 5.6, which first lends another process's descriptor."""
    value, size = (ctypes.c_long * 2)(), ctypes.c_int(16)
    with contextlib.suppress(OSError, AttributeError):
        process = os.pidfd_open(pid)
        copy = _libc.syscall(_PIDFD_GETFD, process, fd, 0)
        os.close(process)
        _libc.getsockopt(copy, _SOL_SOCKET, option, value, ctypes.byref(size))
        os.close(copy)
    return value[0], value[1]


def _words(task: int, address: int, count: int) -> tuple[int, ...]:
    content = procfs.memory(task, address, 8 * count)
    if len(content) < 8 * count:
        raise OSError(errno.EACCES, "its memory cannot be read")
    return struct.unpack(f"{count}q", content)


def _int(argument: int) -> int:
    """Only the low half of the register counts for a C int."""
    return ctypes.c_int(argument).value

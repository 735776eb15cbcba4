"""Chooses the streams to relay."""

import contextlib
import fcntl
import os
import select
import stat
from collections.abc import Collection

_TIOCGDEV = 0x80045432
_PTY_MASTER = os.makedev(5, 2)


def groups_to_relay(wanted: Collection[int], untouched: Collection[int]) -> list[list[int]]:
    """Of `wanted`, those on a pipe, socket or terminal, each with the other descriptors that lead there."""
    places = {fd: _place(fd) for fd in map(int, os.listdir("/proc/self/fd")) if fd and fd not in untouched}
    chosen = dict.fromkeys(filter(None, map(places.get, wanted)))
    return [sorted(fd for fd in places if places[fd] == place) for place in chosen]


def _place(fd: int) -> object:
    """Where the job's writes to this descriptor would go, if that can be relayed and is still open."""
    with contextlib.suppress(OSError):
        found, poll = os.fstat(fd), select.poll()
        poll.register(fd, 0)
        if not os.get_inheritable(fd) or fcntl.fcntl(fd, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY or poll.poll(0):
            return None
        if os.isatty(fd):  # /dev/tty is another name for the same terminal
            return found.st_rdev != _PTY_MASTER and fcntl.ioctl(fd, _TIOCGDEV, bytes(4))
        if stat.S_ISFIFO(found.st_mode) or (stat.S_ISSOCK(found.st_mode) and _is_one_way_stream(fd)):
            return found.st_dev, found.st_ino
    return None


def _is_one_way_stream(fd: int) -> bool:
    """A socket that is stdin too is a connection, whose peer should see the job shut it down."""
    import _socket

    connection = _socket.socket(fileno=fd)
    try:
        return bool(connection.type == _socket.SOCK_STREAM) and not os.path.sameopenfile(0, fd)
    finally:
        connection.detach()

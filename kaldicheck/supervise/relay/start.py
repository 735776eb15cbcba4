"""Chooses the streams to relay, makes the job's ends of them, and starts the relay."""

import contextlib
import fcntl
import os
import select
import stat
import termios
from collections.abc import Collection

from kaldicheck.host.supervisors import RELAY_NAME
from kaldicheck.supervise import own_process, procfs
from kaldicheck.supervise.relay.channel import Channel, SocketChannel
from kaldicheck.supervise.relay.loop import serve
from kaldicheck.supervise.relay.protocol import ClientPipes, RelayClient
from kaldicheck.supervise.relay.terminal import TerminalChannel

_TIOCGDEV = 0x80045432
_PTY_MASTER = os.makedev(5, 2)
_SECONDS_TO_END = 0.1


class Relay:
    """Raises OSError if it cannot start. Each of `clients` is for one thread or process."""

    def __init__(self, groups: list[list[int]], client_count: int) -> None:
        """A group is the descriptors that lead to one place. They share one channel, which keeps their order."""
        self.redirections: dict[int, int] = {}  # the job's descriptors, and what each is to be a copy of
        relays_own: list[int] = []
        with contextlib.ExitStack() as on_failure, contextlib.ExitStack() as afterwards:
            channels, names, served = [], [], []
            for group in groups:
                channel, jobs_end = _open_channel(group[0])
                on_failure.callback(os.close, jobs_end)
                relays_own += [fd for fd in (channel.source, channel.destination) if fd is not None]
                os.set_blocking(jobs_end, os.get_blocking(group[0]))
                self.redirections.update(dict.fromkeys(group, jobs_end))
                channels.append(channel)
                names.append(procfs.link(os.getpid(), f"fd/{jobs_end}"))
            afterwards.callback(_close_all, relays_own)
            self.clients = []
            for _ in range(client_count):
                (questions, asking), (answers, answering) = os.pipe(), os.pipe()
                relays_own += [questions, answering]
                served.append(ClientPipes(questions, answering))
                self.clients.append(RelayClient(names, ClientPipes(answers, asking)))
                on_failure.callback(self.clients[-1].close)
            self._pid = own_process.start(RELAY_NAME, lambda: serve(channels, served), relays_own)
            on_failure.pop_all()

    def leave_to_job(self) -> None:
        """Call this once the job has its copies: a stream ends when the last of them is closed."""
        _close_all(set(self.redirections.values()))
        self.redirections = {}

    def close(self) -> None:
        self.leave_to_job()
        for client in self.clients:
            client.close()
        own_process.reap(self._pid, _SECONDS_TO_END)


def _close_all(fds: Collection[int]) -> None:
    for fd in fds:
        os.close(fd)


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


def _open_channel(fd: int) -> tuple[Channel, int]:
    """The channel, and the job's end of it."""
    if os.isatty(fd):
        master, slave = os.openpty()
        try:
            return TerminalChannel(master, slave, _without_blocking(fd, os.O_RDWR)), slave
        except termios.error as error:
            raise OSError(*error.args) from error
    if stat.S_ISSOCK(os.fstat(fd).st_mode):
        import _socket

        source, jobs_end = (end.detach() for end in _socket.socketpair())
        return SocketChannel(source, os.dup(fd)), jobs_end
    source, jobs_end = os.pipe()
    return Channel(source, _without_blocking(fd, os.O_WRONLY)), jobs_end


def _without_blocking(fd: int, access: int) -> int:
    """Opened anew, since the caller shares the flags of its own descriptor. After `su` only a copy is allowed."""
    try:
        return os.open(f"/proc/self/fd/{fd}", access | os.O_NONBLOCK | os.O_NOCTTY)
    except OSError:
        return os.dup(fd)

"""What happened to each process, whether a tracer, a wrapper or a log told us: plain records, no I/O."""

from dataclasses import dataclass


@dataclass(slots=True)
class DiskState:
    """A file system at one moment."""

    path: str  # what was asked about
    mount: str
    total: int
    free: int  # for ordinary users: without the reserved blocks
    total_inodes: int  # 0 where the file system does not count them
    free_inodes: int
    read_only: bool = False

"""Looks at directories, each from its own process so that a dead mount holds up no other."""

import errno
import functools
import os
import stat
import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from kaldicheck import codes
from kaldicheck.health.leftovers import maker_of
from kaldicheck.health.usage import DeletedFile, DirectoryEntry, deleted_files, largest, survey, user_name
from kaldicheck.host.disk import disk_state, probe_write
from kaldicheck.host.isolation import IsolatedTask
from kaldicheck.host.mounts import Mount, mount_of, mount_table
from kaldicheck.host.processes import ProcessTable
from kaldicheck.host.thresholds import Thresholds, shortages
from kaldicheck.stages import DiskState

_SHOWN_ENTRIES = 5
_GLANCE = 0.1  # seconds spent on the entries of a directory that has room
_SEARCH = 3.0  # and of one that has none


@dataclass
class Holder:
    entry: DirectoryEntry
    owner: str
    maker: str | None  # of a leftover


@dataclass
class SpaceUse:
    """Who holds the space."""

    largest: list[Holder]
    leftovers: int
    leftover_size: int
    deleted: list[DeletedFile]
    hidden_processes: int  # whose open files we may not see
    seen: int
    unreadable: int
    cut_short_after: float | None  # seconds


@dataclass
class Inspection:
    """What is known of a directory. It is filled in from the top; what follows a hang stays None."""

    path: str
    temporary: bool
    error: OSError | None = None  # from the first look
    real_path: str | None = None
    mode: int = 0
    disk: DiskState | None = None
    mount: Mount | None = None
    probed: bool = False
    write_error: OSError | None = None
    space_use: SpaceUse | None = None
    finished: bool = False


@dataclass
class InspectionOptions:
    """How to look."""

    thresholds: Thresholds
    deadline: float  # by time.monotonic
    always_survey: bool = False  # else only where space is short
    needs: dict[str, int] = field(default_factory=dict)  # bytes, by path

    def places(self, paths: dict[str, bool]) -> list[Inspection]:
        """`paths` tells of each whether it is a temporary directory."""
        places = [Inspection(path, temporary) for path, temporary in paths.items()]
        tasks = [IsolatedTask(functools.partial(self._look, place)) for place in places]
        return [task.outcome(self.deadline).value or place for task, place in zip(tasks, places, strict=True)]

    def _look(self, place: Inspection) -> Iterator[Inspection]:
        mounts = mount_table()
        try:
            place.mode = os.stat(place.path).st_mode
            place.real_path = os.path.realpath(place.path)
            place.disk = disk_state(place.path)
        except OSError as error:
            place.error, place.finished = error, True
            yield place
            return
        place.mount = mount_of(place.real_path, mounts)
        yield place
        directory = place.real_path if stat.S_ISDIR(place.mode) else os.path.dirname(place.real_path)
        place.write_error, place.probed = probe_write(directory), True
        yield place
        short = shortages(place.disk, self.thresholds, place.temporary)
        refused = place.write_error is not None and place.write_error.errno in (errno.ENOSPC, errno.EDQUOT)
        in_trouble = bool(short) or refused or self.needs.get(place.path, 0) > place.disk.free
        if in_trouble or self.always_survey:
            budget = min(_SEARCH if in_trouble else _GLANCE, (self.deadline - time.monotonic()) / 2)
            by_files = any(finding.code == codes.INODES_FULL for finding in short)
            place.space_use = _space_use(directory, mounts, budget, by_files)
        place.finished = True
        yield place


def _space_use(directory: str, mounts: list[Mount], budget: float, by_files: bool) -> SpaceUse:
    found = survey(directory, mounts, time.monotonic() + budget)
    leftovers = [entry for entry in found.entries if maker_of(entry.path)]
    top = largest(found.entries, _SHOWN_ENTRIES, by_files=by_files)
    processes, mount = ProcessTable(), mount_of(directory, mounts)
    return SpaceUse(
        largest=[Holder(entry, user_name(entry.uid), maker_of(entry.path)) for entry in top if entry.size or by_files],
        leftovers=len(leftovers),
        leftover_size=sum(entry.size for entry in leftovers),
        deleted=deleted_files(mount, mounts, processes) if mount else [],
        hidden_processes=sum(process.denied and not process.in_kernel for process in processes),
        seen=found.seen,
        unreadable=found.unreadable,
        cut_short_after=None if found.complete else budget,
    )

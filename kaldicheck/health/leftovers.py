"""Finds what Kaldi's scripts and `sort` left in a temporary directory, and removes what is safe to remove."""

import contextlib
import math
import os
import stat
import time
from dataclasses import dataclass

from kaldicheck.health.claims import Claims
from kaldicheck.health.provenance import doubt_about, maker_by_name
from kaldicheck.health.temporary_files import NAME_IN_TEXT
from kaldicheck.health.usage import DirectoryEntry, measure_entries
from kaldicheck.host.mounts import Mount, is_within, mount_of, mount_table
from kaldicheck.host.ownership import user_name
from kaldicheck.host.process_table import sees_all_processes
from kaldicheck.units import duration_text

_NO_TIME = "there was no time to look through it; raise --timeout"
_CHANGED = "it has changed or gone since it was listed"


@dataclass
class Leftover:
    entry: DirectoryEntry
    kept_because: str | None = None  # None if it may go
    removed: bool = False
    failed: bool = False  # removing it was tried


def find_leftovers(directory: str, older_than: float, deadline: float) -> tuple[list[Leftover], bool]:
    """What is named like a leftover in a directory, largest first, and whether there was time to look at it all."""
    mounts = mount_table()
    points = {mount.point for mount in mounts}
    names = []
    listed_all = True
    halfway = (time.monotonic() + deadline) / 2
    with os.scandir(directory) as entries:
        for item in entries:
            if item.path not in points and _named_like_a_leftover(item.path):
                names.append(item.name)
            if time.monotonic() > halfway:
                listed_all = False
                break
    measured = measure_entries(directory, mounts, deadline, names)
    rules = _KeepRules(directory, mounts, older_than)
    leftovers, complete = [], measured.complete
    for entry in sorted(measured.entries, key=lambda entry: -entry.size):
        complete = complete and time.monotonic() < deadline
        leftovers.append(Leftover(entry, rules.reason_to_keep(entry) if complete else _NO_TIME))
    return leftovers, listed_all and complete


def _named_like_a_leftover(path: str) -> bool:
    with contextlib.suppress(OSError):
        if NAME_IN_TEXT.search(os.path.basename(path)):
            info = os.lstat(path)
            return maker_by_name(path, info.st_uid, info.st_mode) is not None
    return False


def remove(leftovers: list[Leftover], directory: str, older_than: float) -> None:
    """Remove those that may go, after a second look: a job may have taken one up since they were listed."""
    mounts = mount_table()
    rules = _KeepRules(directory, mounts, older_than)
    for leftover in leftovers:
        if not leftover.kept_because:
            try:
                leftover.kept_because = _remove_unless_kept(leftover.entry, mounts, rules)
                leftover.removed = not leftover.kept_because
            except FileNotFoundError:
                leftover.kept_because = _CHANGED
            except OSError as error:
                leftover.kept_because = f"removing it failed: {error.strerror or error}"
                leftover.failed = True


def _remove_unless_kept(listed: DirectoryEntry, mounts: list[Mount], rules: "_KeepRules") -> str | None:
    """Returns the reason to keep it, if there is one now."""
    directory, name = os.path.split(listed.path)
    # Only the files that were there before the second look go, so one that is added later is never hit.
    files = os.listdir(listed.path) if stat.S_ISDIR(listed.mode) else None
    fresh = measure_entries(directory, mounts, math.inf, [name]).entries
    if not fresh or fresh[0].mode != listed.mode:
        return _CHANGED
    if reason := rules.reason_to_keep(fresh[0]):
        return reason
    if files is None:
        os.unlink(listed.path)
        return None
    opened = os.open(listed.path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)  # a link swapped in leads nowhere
    try:
        for file in files:
            os.unlink(file, dir_fd=opened)
    finally:
        os.close(opened)
    os.rmdir(listed.path)
    return None


class _KeepRules:
    """The reasons to keep a leftover."""

    def __init__(self, directory: str, mounts: list[Mount], older_than: float) -> None:
        self._mount = mount_of(directory, mounts)
        self._points = [mount.point for mount in mounts]
        self._older_than = older_than
        self._claims = Claims()

    def reason_to_keep(self, entry: DirectoryEntry) -> str | None:
        if entry.uid != os.geteuid():
            return f"it belongs to {user_name(entry.uid)}"
        if entry.mixed_owners:
            return "it holds files of another user"
        if any(is_within(point, entry.path) for point in self._points):
            return "a file system is mounted in it"
        if entry.unreadable:
            return "part of it cannot be read"
        if self._mount and self._mount.shared:
            return f"it is on {self._mount.type}, where jobs on other hosts cannot be seen"
        if self._mount and self._mount.root != "/" and not sees_all_processes():
            return "its directory is mounted from outside this container, where jobs cannot be seen"
        if doubt := doubt_about(entry):
            return doubt
        if use := self._claims.use_of(entry):
            return use
        if time.time() - entry.last_used < self._older_than:
            return f"it was used within the last {duration_text(self._older_than)}"
        return self._claims.possible_need(entry)

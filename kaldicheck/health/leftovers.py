"""What Kaldi's scripts and `sort` leave in a temporary directory, and which of that is safe to remove."""

import math
import os
import re
import shutil
import time
from dataclasses import dataclass
from functools import cached_property

from kaldicheck.health.usage import DirectoryEntry, measure_entries, user_name
from kaldicheck.host.mounts import Mount, is_within, mount_of, mount_table
from kaldicheck.host.processes import Process, ProcessTable
from kaldicheck.units import duration_text

# They keep a /tmp/kaldi.XXXX for as long as they run, days for nnet1, and name it only inside scp files.
_MAKERS = frozenset(
    {"train.sh", "pretrain_dbn.sh", "validate_data_dir.sh", "fix_data_dir.sh", "format_lm_sri.sh"}
    | {"validate_targets_dir.sh", "show_lattice.sh", "subset_data_tr_cv.sh"}
)
# A random suffix seldom looks like this; a person's "sortedlist" or "sortResult" does.
_WORDLIKE = re.compile(r"[a-z]*\d*|[a-z]*[A-Z][a-z]{2,}\d*")
_SPEAKER_LISTS = frozenset({"speakers", "speakers_cv", "speakers_trn"})
_NAME_IN_TEXT = re.compile(r"kaldi\.[A-Za-z0-9]{4}|sort[A-Za-z0-9]{6}|_[A-Za-z0-9]{5}(?![A-Za-z0-9])")
_CLOCK_SLACK = 2


@dataclass
class Leftover:
    entry: DirectoryEntry
    kept_because: str | None = None  # None if it may go
    removed: bool = False
    failed: bool = False  # removing it was tried


def maker_of(path: str) -> str | None:
    """Kaldi or sort, if this is named and shaped like a temporary file of theirs. A link never is."""
    name = os.path.basename(path)
    if not _NAME_IN_TEXT.search(name) or os.path.islink(path):
        return None
    if re.fullmatch(r"kaldi\.[A-Za-z0-9]{4}", name):
        return "Kaldi" if os.path.isdir(path) else None
    if re.fullmatch(r"sort[A-Za-z0-9]{6}", name):
        return "sort" if os.path.isfile(path) and not _WORDLIKE.fullmatch(name[4:]) else None
    return "Kaldi" if re.fullmatch(r".*_[A-Za-z0-9]{5}", name) and _holds_only_speaker_lists(path) else None


def _holds_only_speaker_lists(path: str) -> bool:
    """As the ${USER}_XXXXX of utils/nnet/subset_data_tr_cv.sh does."""
    try:
        return os.path.exists(f"{path}/speakers_cv") and {*os.listdir(path), "speakers"} == _SPEAKER_LISTS
    except OSError:
        return False


def find_leftovers(directory: str, older_than: float, deadline: float) -> tuple[list[Leftover], bool]:
    """The leftovers directly in a directory, largest first, and whether there was time to look at them all."""
    mounts = mount_table()
    points = {mount.point for mount in mounts}
    names = []
    listed_all = True
    halfway = (time.monotonic() + deadline) / 2
    with os.scandir(directory) as entries:
        for item in entries:
            if item.path not in points and maker_of(item.path):
                names.append(item.name)
            if time.monotonic() > halfway:
                listed_all = False
                break
    measured = measure_entries(directory, mounts, deadline, names)
    guard = _Guard(directory, mounts, older_than)
    unfinished = None if measured.complete else "there was no time to look through it; raise --timeout"
    entries_by_size = sorted(measured.entries, key=lambda entry: -entry.size)
    leftovers = [Leftover(entry, guard.objection(entry) or unfinished) for entry in entries_by_size]
    return leftovers, listed_all and measured.complete


def remove(leftovers: list[Leftover], directory: str, older_than: float) -> None:
    """Remove those that may go, after a second look: a job may have taken one up since they were listed."""
    mounts = mount_table()
    guard = _Guard(directory, mounts, older_than)
    for leftover in leftovers:
        path = leftover.entry.path
        if leftover.kept_because:
            continue
        fresh = measure_entries(directory, mounts, math.inf, [os.path.basename(path)]).entries
        leftover.kept_because = (
            guard.objection(fresh[0]) if fresh and maker_of(path) else "it changed or went meanwhile"
        )
        if not leftover.kept_because:
            try:
                # rmtree works through directory descriptors, so a link swapped in cannot lead it elsewhere.
                (shutil.rmtree if os.path.isdir(path) else os.unlink)(path)
                leftover.removed = True
            except OSError as error:
                leftover.kept_because = f"removing it failed: {error.strerror or error}"
                leftover.failed = True


class _Guard:
    """The reasons to keep a leftover."""

    def __init__(self, directory: str, mounts: list[Mount], older_than: float) -> None:
        self._mount = mount_of(directory, mounts)
        self._points = [mount.point for mount in mounts]
        self._older_than = older_than

    def objection(self, entry: DirectoryEntry) -> str | None:
        if entry.uid != os.geteuid():
            return f"it belongs to {user_name(entry.uid)}"
        if entry.mixed_owners:
            return "it holds files of another user"
        if any(is_within(point, entry.path) for point in self._points):
            return "a file system is mounted in it"
        if entry.unreadable:
            return "part of it cannot be read"
        if user := self._users.get(_NAME_IN_TEXT.findall(entry.path)[-1]):
            return user
        if maker := self._possible_maker(entry):
            return f"{maker.label} may have made it, and still runs"
        if time.time() - entry.last_used < self._older_than:
            return f"it was used within the last {duration_text(self._older_than)}"
        if self._mount and self._mount.shared:
            return f"it is on {self._mount.type}, where jobs on other hosts cannot be seen"
        return None

    @cached_property
    def _processes(self) -> list[Process]:
        return list(ProcessTable())

    @cached_property
    def _users(self) -> dict[str, str]:
        """By the end of the name, so that a relative path, a link or another view of the directory counts too."""
        users: dict[str, str] = {}
        for process in self._processes:
            opened = [end.target for end in process.descriptors.values()]
            for how, text in (
                ("has it open", " ".join(opened)),
                ("works in it", process.directory or ""),
                ("names it in its arguments", " ".join(process.argv)),
                ("names it in its environment", " ".join(process.environment.values())),
                ("has it mapped", process.memory_map),
            ):
                for name in _NAME_IN_TEXT.findall(text):
                    users.setdefault(name, f"{process.label} {how}")
        return users

    def _possible_maker(self, entry: DirectoryEntry) -> Process | None:
        """A script that makes such directories, or a sort, which closes each spill until it merges them."""
        makers = {"sort"} if os.path.basename(entry.path).startswith("sort") else _MAKERS
        running = (process for process in self._processes if process.program in makers)
        return next((process for process in running if process.start_time < entry.changed + _CLOCK_SLACK), None)

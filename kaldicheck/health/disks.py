"""Judges the directories that `tmp` and `health` looked at, and describes them."""

import dataclasses
import errno
import os
import shlex
import stat
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from kaldicheck import codes
from kaldicheck.codes import Code
from kaldicheck.findings import CannotCheck, Finding
from kaldicheck.health.directories import Inspection, SpaceUse
from kaldicheck.health.usage import DeletedFile, DirectoryEntry
from kaldicheck.host.thresholds import INODES, Thresholds, full_code, place_text, shortages
from kaldicheck.units import counted, duration_text, size_text

_PUBLIC_DIRECTORIES = ("/tmp", "/var/tmp")
_DEAD_MOUNT_ERRORS = (errno.ESTALE, errno.ENOTCONN, errno.EIO, errno.EHOSTDOWN, errno.ETIMEDOUT, errno.ECONNABORTED)
_SHOWN_DELETED = 3
_MOST_PATHS = 200
_LONGEST_TIMEOUT = 86400


def deadline_after(timeout: float) -> float:
    """When to stop waiting, so that the report is out before a monitor with the same timeout gives up."""
    if not 0 < timeout <= _LONGEST_TIMEOUT:
        raise CannotCheck(f"the timeout must be above 0 and at most {_LONGEST_TIMEOUT} seconds, not {timeout:g}")
    return time.monotonic() + timeout - min(timeout / 5, 0.5)


def absolute_paths(paths: Iterable[str | os.PathLike[str]]) -> list[str]:
    """Without repeats, and without touching a file system."""
    names = [os.fspath(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    if "" in names:
        raise CannotCheck("one of the paths is empty; is a variable unset?")
    if len(names) > _MOST_PATHS:
        raise CannotCheck(f"{len(names):,} paths are more than the {_MOST_PATHS} that one check takes")
    try:
        # ".." stays: after a symbolic link, it does not undo the name before it.
        return list(dict.fromkeys(str(Path(name).absolute()) for name in names))
    except FileNotFoundError:
        raise CannotCheck("the working directory has been removed") from None


def place_findings(places: list[Inspection], thresholds: Thresholds, timeout: float) -> list[Finding]:
    """A shortage is told once for a file system, however many of the places are on it."""
    findings = []
    told = set()
    for place in places:
        short = shortages(place.disk, thresholds, place.temporary) if place.disk and not place.disk.read_only else []
        if (home := place.mount.device if place.mount else place.path) not in told:
            findings += [dataclasses.replace(found, advice=_remedy(place) or found.advice) for found in short]
            if short:
                told.add(home)
        explained = place.write_error and place.write_error.errno == errno.ENOSPC
        if not (explained and any(finding.severity == "error" for finding in short)):
            findings += filter(None, [_access_fault(place, timeout)])
        findings += filter(None, [_mode_fault(place)])
    return findings


def _remedy(place: Inspection) -> str | None:
    """What frees a good part of the used space without a search, if anything does."""
    if not place.space_use or not place.disk:
        return None
    held, worthwhile = place.space_use, (place.disk.total - place.disk.free) / 10
    if held.deleted and held.deleted[0].size > max(worthwhile, held.leftover_size):
        return f"ending {_holders_text(held.deleted[0])} frees the {size_text(held.deleted[0].size)} of a deleted file"
    if held.leftover_size > worthwhile:
        return f"`kaldicheck tmp --clean {shlex.quote(place.path)}` lists the leftovers that can go"
    return None


def _holders_text(file: DeletedFile) -> str:
    named = [f"{program} (pid {pid})" for pid, program in file.holders.items()][:_SHOWN_DELETED]
    more = len(file.holders) - len(named)
    return ", ".join(named) + (f" and {more:,} more" if more else "")


def _access_fault(place: Inspection, timeout: float) -> Finding | None:
    path = place.path
    if place.error:
        return _cannot_look(place, place.error)
    if not place.probed:
        what = "took no test write" if place.disk else "did not answer"
        advice = f"check the server or device behind it: findmnt -T {shlex.quote(path)}"
        return Finding(codes.MOUNT_DEAD, "error", f"{path} {what} within {duration_text(timeout)}", advice, path=path)
    if place.temporary and not stat.S_ISDIR(place.mode):
        return Finding(codes.FILE_MISSING, "error", f"{path} is not a directory", path=path)
    if place.write_error:
        return _write_fault(place, place.write_error)
    if not place.finished:
        return Finding(
            codes.NOT_CHECKED, "warning", f"{path} takes writes, but listing it did not end in time", path=path
        )
    return None


def _cannot_look(place: Inspection, error: OSError) -> Finding:
    path = place.path
    if error.errno in (errno.ENOENT, errno.ENOTDIR):
        advice = "create it, or correct TMPDIR if that names it" if place.temporary else "is its file system mounted?"
        return Finding(codes.FILE_MISSING, "error", f"{path} does not exist", advice, path=path)
    if error.errno in _DEAD_MOUNT_ERRORS:
        return Finding(codes.MOUNT_DEAD, "error", f"{path}: {error.strerror}", "mount its file system again", path=path)
    return Finding(codes.NOT_CHECKED, "warning", f"could not look at {path}: {error.strerror}", path=path)


def _write_fault(place: Inspection, error: OSError) -> Finding:
    path, full = place.path, full_code(place.temporary)
    if error.errno == errno.EROFS:
        advice = "if it was not mounted so, `dmesg` may show the disk errors after which the kernel made it so"
        return Finding(codes.READ_ONLY, "error", f"{path} is on a read-only file system", advice, path=path)
    if error.errno in (errno.EACCES, errno.EPERM):
        refusal = f"this user may not write to {path} (mode {stat.S_IMODE(place.mode):o})"
        if place.temporary:
            return Finding(codes.PERMISSION_DENIED, "error", refusal, "correct its owner or mode", path=path)
        # A monitor's own account seldom may write where the jobs do.
        return Finding(codes.PERMISSION_DENIED, "note", f"{refusal}, so writes and quotas are untested", path=path)
    known: dict[int | None, tuple[Code, str]] = {
        errno.EDQUOT: (full, "this user or project is over quota, whatever is free: `quota -s` shows by how much"),
        errno.ENOSPC: (full, "the free space that it reports cannot be used; it may be out of room for metadata"),
        errno.EFBIG: (codes.LIMIT_EXCEEDED, "raise `ulimit -f`"),
    }
    code, advice = known.get(error.errno, (codes.WRITE_FAILED, "look for disk or server errors in `dmesg`"))
    return Finding(code, "error", f"a test write to {path} failed: {error.strerror}", advice, path=path)


def _mode_fault(place: Inspection) -> Finding | None:
    """Only the mode shows root, whose writes always work, that others are locked out."""
    mode = stat.S_IMODE(place.mode)
    if place.path not in _PUBLIC_DIRECTORIES or not place.probed or place.write_error or mode & 0o1003 == 0o1003:
        return None
    harm = "any user can remove another's files" if mode & 0o003 == 0o003 else "other users cannot write there"
    message = f"{place.path} has mode {mode:o}, not 1777: {harm}"
    return Finding(codes.PERMISSION_DENIED, "warning", message, f"chmod 1777 {place.path}", path=place.path)


def place_lines(place: Inspection) -> list[str]:
    disk = place.disk
    if not disk:
        return []
    parts = [f"{size_text(disk.free)} of {size_text(disk.total)} free" if disk.total else "no size reported"]
    if disk.total_inodes:
        parts.append(f"{counted(disk.free_inodes, 'inode')} free")
    if place.mount:
        parts.append(place.mount.type + (" (its files take up memory)" if place.mount.in_memory else ""))
    if place.probed and not place.write_error:
        parts.append("takes writes")
    held = _space_use_lines(place.space_use) if place.space_use else []
    return [f"{place_text(disk)}: {', '.join(parts)}", *(f"  {line}" for line in held)]


def _space_use_lines(held: SpaceUse) -> list[str]:
    lines = []
    for holder in held.largest:
        entry = holder.entry
        about = [holder.owner, f"last used {age_text(entry.last_used)} ago"]
        about += [counted(entry.files, "entry", "entries")] if entry.files > 1 else []
        about += [f"from {holder.maker}"] if holder.maker else []
        lines.append(f"{size_text(entry.size):>8}  {entry.path} ({', '.join(about)})")
    for file in held.deleted[:_SHOWN_DELETED]:
        lines.append(f"{size_text(file.size):>8}  {file.path} is deleted, but held open by {_holders_text(file)}")
    if rest := held.deleted[_SHOWN_DELETED:]:
        size = size_text(sum(file.size for file in rest))
        lines.append(f"{size:>8}  {counted(len(rest), 'more deleted file')} held open")
    if held.leftovers:
        count = counted(held.leftovers, "entry", "entries")
        lines.append(f"Temporary files of Kaldi and sort take {size_text(held.leftover_size)} in {count}")
    if held.cut_short_after is not None:
        lines.append(
            f"The walk stopped at its time budget of {duration_text(held.cut_short_after)},"
            f" after {counted(held.seen, 'entry', 'entries')}: sizes are lower bounds, and larger entries may exist"
        )
    unseen = [counted(held.unreadable, "directory", "directories")] if held.unreadable else []
    if held.hidden_processes:
        unseen.append(f"the open files of {counted(held.hidden_processes, 'process', 'processes')}")
    return lines + ([f"Could not look into {' and '.join(unseen)}"] if unseen else [])


def age_text(moment: float) -> str:
    return duration_text(max(time.time() - moment, 0))


def room_text(places: list[Inspection]) -> str:
    """For the first line of a report without faults."""
    return ", ".join(f"{place.path} {size_text(place.disk.free)} free" for place in places if place.disk)


def place_facts(place: Inspection, thresholds: Thresholds) -> dict[str, Any]:
    facts: dict[str, Any] = {"path": place.path, "answered": place.disk is not None and place.probed}
    if disk := place.disk:
        facts |= dataclasses.asdict(disk)
        facts["type"] = place.mount.type if place.mount else None
        facts["writable"] = place.probed and not place.write_error
        facts["warning_below"], facts["critical_below"] = thresholds.floors(disk.total)
        facts["inodes_warning_below"], facts["inodes_critical_below"] = INODES.floors(disk.total_inodes)
    if held := place.space_use:
        facts["largest"] = [
            entry_facts(holder.entry) | {"owner": holder.owner, "made_by": holder.maker} for holder in held.largest
        ]
        facts["deleted"] = [dataclasses.asdict(file) for file in held.deleted]
        facts["leftovers"] = {"count": held.leftovers, "size": held.leftover_size}
        facts["walk"] = {"complete": held.cut_short_after is None, "entries": held.seen, "unreadable": held.unreadable}
    return facts


def entry_facts(entry: DirectoryEntry) -> dict[str, Any]:
    return {"path": entry.path, "size": entry.size, "entries": entry.files, "last_used": round(entry.last_used)}

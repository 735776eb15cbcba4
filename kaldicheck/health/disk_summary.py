"""Describes the directories that `tmp` and `health` looked at: as lines of text, and as facts for JSON."""

import dataclasses
import time
from typing import Any

from kaldicheck.health.directories import Inspection, SpaceUse
from kaldicheck.health.space import disk_label
from kaldicheck.health.thresholds import INODES, Thresholds
from kaldicheck.health.usage import DeletedFile, DirectoryEntry
from kaldicheck.units import counted, duration_text, size_text

_SHOWN_DELETED = 3
_SHOWN_UNREADABLE = 10


def summary_lines(inspection: Inspection) -> list[str]:
    disk = inspection.disk
    if not disk:
        return []
    parts = [f"{size_text(disk.free)} of {size_text(disk.total)} free" if disk.total else "no size reported"]
    if disk.total_inodes:
        parts.append(f"{counted(disk.free_inodes, 'inode')} free")
    if inspection.mount:
        parts.append(inspection.mount.type + (" (its files take up memory)" if inspection.mount.in_memory else ""))
    if inspection.probed and not inspection.write_error:
        parts.append("takes writes")
    use = _space_use_lines(inspection.space_use) if inspection.space_use else []
    return [f"{disk_label(disk)}: {', '.join(parts)}", *(f"  {line}" for line in use)]


def _space_use_lines(use: SpaceUse) -> list[str]:
    lines = []
    for owned in use.largest:
        entry = owned.entry
        about = [owned.owner, f"last used {age_text(entry.last_used)} ago"]
        about += [counted(entry.files, "entry", "entries")] if entry.files > 1 else []
        about += [f"from {owned.maker}"] if owned.maker else []
        lines.append(f"{size_text(entry.size):>8}  {entry.path} ({', '.join(about)})")
    for owned in use.unreadable_leftovers[:_SHOWN_UNREADABLE]:
        about = [owned.owner, f"last changed {age_text(owned.entry.last_used)} ago", f"named like {owned.maker}'s"]
        lines.append(f"{'?':>8}  {owned.entry.path} ({', '.join(about)}; this user may not read it)")
    if more := len(use.unreadable_leftovers[_SHOWN_UNREADABLE:]):
        lines.append(f"{'?':>8}  {more:,} more like these")
    for file in use.deleted[:_SHOWN_DELETED]:
        lines.append(f"{size_text(file.size):>8}  {file.path} is deleted, but held open by {holders_text(file)}")
    if rest := use.deleted[_SHOWN_DELETED:]:
        size = size_text(sum(file.size for file in rest))
        lines.append(f"{size:>8}  {counted(len(rest), 'more deleted file')} held open")
    if use.leftovers:
        count = counted(use.leftovers, "entry", "entries")
        lines.append(f"Temporary files of Kaldi and sort take {size_text(use.leftover_size)} in {count}")
    if use.cut_short_after is not None:
        lines.append(
            f"The walk stopped at its time budget of {duration_text(use.cut_short_after)},"
            f" after {counted(use.seen, 'entry', 'entries')}: sizes are lower bounds, and larger entries may exist"
        )
    unseen = [counted(use.unreadable, "directory", "directories")] if use.unreadable else []
    if use.hidden_processes:
        unseen.append(f"the open files of {counted(use.hidden_processes, 'process', 'processes')}")
    return lines + ([f"Could not look into {' and '.join(unseen)}"] if unseen else [])


def holders_text(file: DeletedFile) -> str:
    named = [f"{program} (pid {pid})" for pid, program in file.holders.items()][:_SHOWN_DELETED]
    more = len(file.holders) - len(named)
    return ", ".join(named) + (f" and {more:,} more" if more else "")


def age_text(moment: float) -> str:
    return duration_text(max(time.time() - moment, 0))


def free_space_text(inspections: list[Inspection]) -> str:
    """For the first line of a report without faults."""
    return ", ".join(
        f"{inspection.path} {size_text(inspection.disk.free)} free" for inspection in inspections if inspection.disk
    )


def directory_facts(inspection: Inspection, thresholds: Thresholds) -> dict[str, Any]:
    facts: dict[str, Any] = {"path": inspection.path, "answered": inspection.disk is not None and inspection.probed}
    if disk := inspection.disk:
        facts |= dataclasses.asdict(disk)
        facts["type"] = inspection.mount.type if inspection.mount else None
        facts["writable"] = inspection.probed and not inspection.write_error
        facts["warning_below"], facts["critical_below"] = thresholds.floors(disk.total)
        facts["inodes_warning_below"], facts["inodes_critical_below"] = INODES.floors(disk.total_inodes)
    if use := inspection.space_use:
        facts["largest"] = [
            entry_facts(owned.entry) | {"owner": owned.owner, "made_by": owned.maker} for owned in use.largest
        ]
        facts["unreadable_leftovers"] = [
            {"path": owned.entry.path, "owner": owned.owner} for owned in use.unreadable_leftovers
        ]
        facts["deleted"] = [dataclasses.asdict(file) for file in use.deleted]
        facts["leftovers"] = {"count": use.leftovers, "size": use.leftover_size}
        facts["walk"] = {"complete": use.cut_short_after is None, "entries": use.seen, "unreadable": use.unreadable}
    return facts


def entry_facts(entry: DirectoryEntry) -> dict[str, Any]:
    return {"path": entry.path, "size": entry.size, "entries": entry.files, "last_used": round(entry.last_used)}

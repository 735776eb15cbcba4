"""`tmp --clean`: finds the leftovers of each directory, removes them if asked to, and says what became of each."""

import functools
import time
from typing import Any

from kaldicheck import codes
from kaldicheck.errors import CannotCheck
from kaldicheck.findings import Finding
from kaldicheck.health.directories import Inspection
from kaldicheck.health.disk_summary import age_text, entry_facts
from kaldicheck.health.leftovers import Leftover, find_leftovers, remove
from kaldicheck.host.isolation import call_with_timeout
from kaldicheck.units import counted, size_text


def clean_directories(
    inspections: list[Inspection], older_than: float, timeout: float, yes: bool
) -> tuple[list[Leftover], list[Finding]]:
    leftovers, findings = [], []
    for directory in dict.fromkeys(
        inspection.real_path for inspection in inspections if inspection.real_path and inspection.probed
    ):
        search = functools.partial(find_leftovers, directory, older_than, time.monotonic() + timeout / 2)
        try:
            found, complete = call_with_timeout(timeout, directory, search)
        except (OSError, CannotCheck) as error:
            reason = f"{directory}: {error.strerror}" if isinstance(error, OSError) else error
            findings.append(Finding(codes.NOT_CHECKED, "warning", f"could not look for leftovers in {reason}"))
            continue
        if not complete:
            message = f"time ran out in the search for leftovers in {directory}"
            findings.append(Finding(codes.NOT_CHECKED, "warning", message, "raise --timeout", path=directory))
        if yes:
            remove(found, directory, older_than)
        leftovers += found
    for failed in (leftover for leftover in leftovers if leftover.failed):
        path = failed.entry.path
        findings.append(Finding(codes.WRITE_FAILED, "warning", f"{path}: {failed.kept_because}", path=path))
    return leftovers, findings


def cleaning_lines(leftovers: list[Leftover], yes: bool) -> list[str]:
    lines = []
    for leftover in leftovers:
        entry = leftover.entry
        verb = "kept" if leftover.kept_because else "removed" if leftover.removed else "would remove"
        reason = f": {leftover.kept_because}" if leftover.kept_because else ""
        about = "size unknown, last changed" if entry.unreadable else f"{size_text(entry.size)}, last used"
        lines.append(f"{verb} {entry.path} ({about} {age_text(entry.last_used)} ago){reason}")
    stale = [leftover.entry.size for leftover in leftovers if not leftover.kept_because]
    if not stale:
        return [*lines, "No stale leftovers of yours to remove"]
    total = f"{counted(len(stale), 'leftover')}, {size_text(sum(stale))}"
    return [*lines, f"Removed {total}" if yes else f"Nothing was removed; add --yes to remove {total}"]


def leftover_facts(leftover: Leftover) -> dict[str, Any]:
    return entry_facts(leftover.entry) | {"removed": leftover.removed, "kept_because": leftover.kept_because}

"""`kaldicheck tmp`: is there room in the temporary directories, and who holds the rest?"""

import functools
import os
import time
from collections.abc import Iterable
from typing import Any

from kaldicheck import codes
from kaldicheck.findings import CannotCheck, Finding, Report
from kaldicheck.health.directories import Inspection, InspectionOptions
from kaldicheck.health.disks import (
    absolute_paths,
    age_text,
    deadline_after,
    entry_facts,
    place_facts,
    place_findings,
    place_lines,
    room_text,
)
from kaldicheck.health.leftovers import Leftover, find_leftovers, remove
from kaldicheck.host.disk import temporary_directories
from kaldicheck.host.isolation import within
from kaldicheck.host.memory import available_memory
from kaldicheck.host.thresholds import parse_thresholds
from kaldicheck.units import counted, size_text

_Paths = Iterable[str | os.PathLike[str]]


def check_tmp(
    directories: _Paths = (),
    *,
    need: int | None = None,
    need_for: _Paths = (),
    clean: bool = False,
    yes: bool = False,
    older_than: float = 86400,
    warning: str | None = None,
    critical: str | None = None,
    timeout: float = 10,
) -> Report:
    """Check `directories`, by default /tmp and $TMPDIR.

    `need` bytes must fit in each, and so must nnet1's copy of the features of the data directories `need_for` (by
    default only in /tmp, where that copy goes). `clean` lists the caller's leftovers that were not used for
    `older_than` seconds, and with `yes` removes them. `warning` and `critical` are as for `check_health`.
    """
    thresholds, deadline = parse_thresholds(warning, critical), deadline_after(timeout)
    if yes and not clean:
        raise CannotCheck("--yes goes with --clean")
    if not older_than >= 0 or (need or 0) < 0:
        raise CannotCheck("the age and the size that is needed cannot be negative")
    given = absolute_paths(directories)
    paths = given or absolute_paths(temporary_directories())

    needs, summary = dict.fromkeys(paths, need or 0), []
    for data_dir in absolute_paths(need_for):
        from kaldicheck.health.copy_size import copy_size

        size, line = within(timeout, data_dir, functools.partial(copy_size, data_dir, timeout / 3))
        summary.append(line)
        for path in given or ["/tmp"]:
            needs[path] += size
        deadline = deadline_after(timeout)

    def look(deadline: float) -> list[Inspection]:
        return InspectionOptions(thresholds, deadline, always_survey=True, needs=needs).places(
            dict.fromkeys(paths, True)
        )

    places = look(deadline)
    leftovers, findings = _clean(places, older_than, timeout, yes) if clean else ([], [])
    if any(leftover.removed for leftover in leftovers):
        places = look(deadline_after(timeout))

    overview = room_text(places)
    findings += place_findings(places, thresholds, timeout)
    findings += filter(None, (_misfit(place, needs[place.path]) for place in places))
    if most := max(needs.values()):
        overview += f"; the {size_text(most)} needed fit"
    summary += [line for place in places for line in place_lines(place)]
    facts: dict[str, Any] = {
        "overview": overview,
        "disks": [place_facts(place, thresholds) | {"need": needs[place.path]} for place in places],
    }
    if clean:
        summary += _cleaning_lines(leftovers, yes)
        facts["leftovers"] = [
            entry_facts(found.entry) | {"removed": found.removed, "kept_because": found.kept_because}
            for found in leftovers
        ]
    return Report(findings, summary=summary, facts=facts)


def _misfit(place: Inspection, need: int) -> Finding | None:
    if not need or not place.disk:
        return None
    path, needed = place.path, f"{size_text(need)} will not fit in {place.path}"
    advice = "use a roomier disk: TMPDIR moves sort's files, --copy-feats-tmproot DIR/kaldi.XXXX nnet1's copy"
    if place.disk.total and need > place.disk.free:
        message = f"{needed}: {size_text(place.disk.free)} free, {size_text(need - place.disk.free)} short"
        return Finding(codes.TMP_FULL, "error", message, advice, path=path)
    if place.mount and place.mount.in_memory and need > (memory := available_memory().available):
        message = f"{needed} without swapping: its files take up memory, of which {size_text(memory)} is available"
        return Finding(codes.MEMORY_LOW, "warning", message, advice, path=path)
    if not place.disk.total:
        return Finding(codes.NOT_CHECKED, "warning", f"{path} reports no size, so what fits is unknown", path=path)
    return None


def _clean(
    places: list[Inspection], older_than: float, timeout: float, yes: bool
) -> tuple[list[Leftover], list[Finding]]:
    leftovers, findings = [], []
    for directory in dict.fromkeys(place.real_path for place in places if place.real_path and place.probed):
        search = functools.partial(find_leftovers, directory, older_than, time.monotonic() + timeout / 2)
        try:
            found, complete = within(timeout, directory, search)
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


def _cleaning_lines(leftovers: list[Leftover], yes: bool) -> list[str]:
    lines = []
    for leftover in leftovers:
        entry = leftover.entry
        verb = "kept" if leftover.kept_because else "removed" if leftover.removed else "would remove"
        reason = f": {leftover.kept_because}" if leftover.kept_because else ""
        lines.append(
            f"{verb} {entry.path} ({size_text(entry.size)}, last used {age_text(entry.last_used)} ago){reason}"
        )
    stale = [leftover.entry.size for leftover in leftovers if not leftover.kept_because]
    if not stale:
        return [*lines, "No stale leftovers of yours to remove"]
    total = f"{counted(len(stale), 'leftover')}, {size_text(sum(stale))}"
    return [*lines, f"Removed {total}" if yes else f"Nothing was removed; add --yes to remove {total}"]

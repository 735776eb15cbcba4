"""How little may be left of a disk before that is worth saying."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from kaldicheck import codes
from kaldicheck.codes import Code
from kaldicheck.findings import CannotCheck, Finding, Severity
from kaldicheck.stages import DiskState
from kaldicheck.units import parse_size, size_text


class Floor(NamedTuple):
    """The least that should be free. With both a share and an amount, the lower one counts."""

    percent: float | None = None
    amount: int | None = None

    def of(self, total: int) -> int:
        share = None if self.percent is None else round(total * self.percent / 100)
        return min(floor for floor in (share, self.amount) if floor is not None)


class Thresholds(NamedTuple):
    warning: Floor
    critical: Floor

    def floors(self, total: int) -> tuple[int, int]:
        return self.warning.of(total), self.critical.of(total)

    def severity(self, free: int, total: int) -> Severity | None:
        warning, critical = self.floors(total)
        return "error" if free < critical or free <= 0 else "warning" if free < warning else None


# The share suits a small /tmp; the amount keeps quiet about a huge share with terabytes left.
SPACE = Thresholds(Floor(10, 200 << 30), Floor(5, 20 << 30))
INODES = Thresholds(Floor(10, 1_000_000), Floor(5, 100_000))


def parse_thresholds(warning: str | None, critical: str | None) -> Thresholds:
    """Thresholds for free space, from texts such as "10%", "20G" or "10%,20G"."""
    high = SPACE.warning if warning is None else _parse_floor(warning)
    if critical is None:  # a default must not sound before the warning that the user asked for
        return Thresholds(high, _lowest([high, SPACE.critical]))
    low = _parse_floor(critical)
    if warning is not None and all(high.of(total) < low.of(total) for total in (1 << 20, 1 << 60)):
        raise CannotCheck(f"thresholds are the least FREE space, so warning ({warning}) cannot be below {critical}")
    return Thresholds(high, low)


def _parse_floor(text: str) -> Floor:
    floors = []
    try:
        for part in map(str.strip, text.split(",")):
            if re.fullmatch(r"(?:100|\d?\d(?:\.\d+)?) ?%", part):
                floors.append(Floor(percent=float(part[:-1])))
            else:  # a bare number is in MiB, as for check_disk
                floors.append(Floor(amount=parse_size(part + "M" if part[-1:].isdigit() else part)))
    except ValueError:
        raise CannotCheck(f"{text!r} is not a threshold such as 10%, 20G or 10%,20G") from None
    return _lowest(floors)


def _lowest(floors: list[Floor]) -> Floor:
    return Floor(
        min((floor.percent for floor in floors if floor.percent is not None), default=None),
        min((floor.amount for floor in floors if floor.amount is not None), default=None),
    )


def fill_rate(samples: Sequence[tuple[float, int]]) -> float:
    """Bytes lost a second, from (time, free) in order. The slower half sets the pace: one large file is no trend."""
    if len(samples) < 3:
        return 0.0
    first, middle, last = samples[0], samples[len(samples) // 2], samples[-1]
    return min((old[1] - new[1]) / (new[0] - old[0]) for old, new in ((first, middle), (middle, last)))


def full_code(temporary: bool) -> Code:
    return codes.TMP_FULL if temporary else codes.DISK_FULL


def place_text(disk: DiskState) -> str:
    return disk.path if disk.path == disk.mount else f"{disk.path} (on {disk.mount})"


def shortages(disk: DiskState, thresholds: Thresholds, temporary: bool) -> list[Finding]:
    """What a file system is short of: space, inodes, both or neither."""
    findings = []
    if disk.total and (severity := thresholds.severity(disk.free, disk.total)):
        state = "is full" if not disk.free else "is nearly full" if severity == "error" else "is low on space"
        left = f"{size_text(disk.free)} of {size_text(disk.total)} free ({disk.free / disk.total:.0%})"
        message = f"{place_text(disk)} {state}: {left}"
        findings.append(Finding(full_code(temporary), severity, message, "free some space there", path=disk.path))
    if disk.total_inodes and (severity := INODES.severity(disk.free_inodes, disk.total_inodes)):
        state = "is low on inodes" if disk.free_inodes else "is out of inodes"
        message = f"{place_text(disk)} {state}: {disk.free_inodes:,} of {disk.total_inodes:,} free"
        advice = "remove or archive small files there: each takes an inode, however much space is free"
        findings.append(Finding(codes.INODES_FULL, severity, message, advice, path=disk.path))
    return findings

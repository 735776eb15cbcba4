"""How little may be left of a resource before that is a warning or an error."""

import re
from typing import NamedTuple

from kaldicheck.errors import CannotCheck
from kaldicheck.findings import Severity
from kaldicheck.units import parse_size

_MARGIN_OF_FLOOR, _MARGIN_OF_TOTAL = 0.25, 0.05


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

    def severity(self, free: int, total: int, *, with_margin: bool = False) -> Severity | None:
        """An alarm that has been raised lasts `with_margin`, so that a level that hovers does not raise it anew."""
        warning, critical = self.floors(total)
        if with_margin:
            warning, critical = (
                floor + int(min(floor * _MARGIN_OF_FLOOR, total * _MARGIN_OF_TOTAL, (total - floor) / 2))
                for floor in (warning, critical)
            )
        return "error" if free < critical or free <= 0 else "warning" if free < warning else None


# The share suits a small /tmp; the amount keeps quiet about a huge share with terabytes left.
SPACE = Thresholds(Floor(10, 200 << 30), Floor(5, 20 << 30))
INODES = Thresholds(Floor(10, 1_000_000), Floor(5, 100_000))
MEMORY = Thresholds(Floor(10, 4 << 30), Floor(5, 1 << 30))
COUNTS = Thresholds(Floor(10), Floor(3))  # of processes and open files


def parse_thresholds(warning: str | None, critical: str | None) -> Thresholds:
    """Thresholds for free space, from texts such as "10%", "20G" or "10%,20G"."""
    high = SPACE.warning if warning is None else _parse_floor(warning)
    if critical is None:  # a default must not fire before the warning that the user asked for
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

"""When a disk is low, full or filling: the rules that `tmp`, `health`, `run` and a diagnosis share."""

from collections.abc import Iterable, Sequence

from kaldicheck import codes
from kaldicheck.codes import Code
from kaldicheck.findings import Finding
from kaldicheck.health.thresholds import INODES, Thresholds
from kaldicheck.stages import DiskState
from kaldicheck.units import size_text

PUBLIC_TEMPORARY_DIRECTORIES = ("/tmp", "/var/tmp")


def is_full(disk: DiskState) -> bool:
    # File systems refuse writes a little before zero. One that reports no size, such as /proc, is never full.
    return disk.total > 0 and disk.free < max(1, min(disk.total // 1000, 16 << 20))


def lacks_inodes(disk: DiskState) -> bool:
    return disk.total_inodes > 0 and disk.free_inodes == 0


def is_temporary(path: str, tmpdirs: Iterable[str] = (), cwd: str | None = None) -> bool:
    """Whether a path is in a temporary directory, and is not the work of a recipe whose `cwd` happens to be there."""
    directories = [*PUBLIC_TEMPORARY_DIRECTORIES, *tmpdirs]
    depth = max((len(name) for name in directories if f"{path}/".startswith(f"{name}/")), default=0)
    in_recipe = cwd is not None and path.startswith(f"{cwd}/") and len(cwd) > depth
    return depth > 0 and not in_recipe


def full_code(temporary: bool) -> Code:
    return codes.TMP_FULL if temporary else codes.DISK_FULL


def disk_label(disk: DiskState) -> str:
    return disk.path if disk.path == disk.mount else f"{disk.path} (on {disk.mount})"


def shortages(disk: DiskState, thresholds: Thresholds, temporary: bool, *, with_margin: bool = False) -> list[Finding]:
    """What a file system is short of: space, inodes, both or neither."""
    findings = []
    if disk.total and (severity := thresholds.severity(disk.free, disk.total, with_margin=with_margin)):
        state = "is full" if is_full(disk) else "is nearly full" if severity == "error" else "is low on space"
        left = f"{size_text(disk.free)} of {size_text(disk.total)} free ({disk.free / disk.total:.0%})"
        message = f"{disk_label(disk)} {state}: {left}"
        findings.append(Finding(full_code(temporary), severity, message, "free some space there", path=disk.path))
    if disk.total_inodes and (
        severity := INODES.severity(disk.free_inodes, disk.total_inodes, with_margin=with_margin)
    ):
        state = "is out of inodes" if lacks_inodes(disk) else "is low on inodes"
        message = f"{disk_label(disk)} {state}: {disk.free_inodes:,} of {disk.total_inodes:,} free"
        advice = "remove or archive small files there: each takes an inode, however much space is free"
        findings.append(Finding(codes.INODES_FULL, severity, message, advice, path=disk.path))
    return findings


def fill_rate(samples: Sequence[tuple[float, int]]) -> float:
    """Bytes lost a second, from (time, free) in order. The slower half sets the pace: one large file is no trend."""
    if len(samples) < 3:
        return 0.0
    first, middle, last = samples[0], samples[len(samples) // 2], samples[-1]
    return min((old[1] - new[1]) / (new[0] - old[0]) for old, new in ((first, middle), (middle, last)))

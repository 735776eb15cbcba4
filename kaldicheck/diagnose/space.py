"""What the disks, measured as a stage failed, say about that failure."""

import re
import shlex

from kaldicheck import codes
from kaldicheck.codes import Code
from kaldicheck.findings import Finding
from kaldicheck.stages import DiskState, Stage
from kaldicheck.units import size_text

_TEMPORARY = ("/tmp", "/var/tmp")


def is_full(disk: DiskState) -> bool:
    # File systems refuse writes a little before zero. One that reports no size, such as /proc, is never full.
    return disk.total > 0 and disk.free < max(1, min(disk.total // 1000, 16 << 20))


def lacks_inodes(disk: DiskState) -> bool:
    return disk.total_inodes > 0 and disk.free_inodes == 0


def full_output(stage: Stage) -> DiskState | None:
    outputs = stage.host_at_failure.outputs if stage.host_at_failure else []
    return next((disk for disk in outputs if is_full(disk) and not disk.read_only), None)


def no_room(disk: DiskState, stage: Stage) -> Finding:
    """The finding for a write that `disk` had no room for."""
    place = shlex.quote(disk.mount)
    if lacks_inodes(disk) and not is_full(disk):
        message = f"{stage.program} could not create {disk.path}: {disk.mount} has no free inodes"
        advice = f"remove files that are not needed; `du --inodes -x -d2 {place}` shows where the many are"
        return Finding(
            codes.INODES_FULL, "error", f"{message}, although {size_text(disk.free)} are free", advice, path=disk.path
        )
    state = f"{size_text(disk.free)} free of {size_text(disk.total)}"
    if is_full(disk):
        message = f"{stage.program} could not write {disk.path}: {disk.mount} is full ({state})"
    else:
        message = f"{stage.program} ran out of space for {disk.path} ({disk.mount} had {state} once it had tidied up)"
    if is_temporary(disk.path, stage):
        advice = "`kaldicheck tmp` shows who holds the space. Kaldi's scripts use /tmp whatever TMPDIR says"
        return Finding(codes.TMP_FULL, "error", message, advice, path=disk.path)
    advice = f"free space on {place}, or write elsewhere, and run this step again: its output is cut short"
    return Finding(codes.DISK_FULL, "error", message, advice, path=disk.path)


def is_temporary(path: str, stage: Stage) -> bool:
    """Whether a path is a temporary file, as opposed to the work of a recipe that happens to live in /tmp."""
    if stage.program == "sort" and re.search(r"/sort\w{6}$", path):  # wherever the job's own TMPDIR points
        return True
    others = stage.host_at_failure.others if stage.host_at_failure else []
    directories = [*_TEMPORARY, *(disk.path for disk in others if disk.path not in (stage.cwd, stage.streams.log))]
    depth = max((len(name) for name in directories if f"{path}/".startswith(f"{name}/")), default=0)
    in_recipe = stage.cwd is not None and path.startswith(f"{stage.cwd}/") and len(stage.cwd) > depth
    return depth > 0 and not in_recipe


def ruled_out(stage: Stage, code: Code) -> list[str]:
    """The usual suspects that the measurements clear."""
    if stage.host_at_failure is None:
        return []
    cleared = []
    work = stage.host_at_failure.outputs or [disk for disk in stage.host_at_failure.others if disk.path == stage.cwd]
    tmp = [disk for disk in stage.host_at_failure.others if disk.path == "/tmp"][:1]
    for name, disks, own_code in (("disk", work, codes.DISK_FULL), ("/tmp", tmp, codes.TMP_FULL)):
        if disks and code != own_code and not any(is_full(disk) or lacks_inodes(disk) for disk in disks):
            cleared.append(f"{name} ({size_text(min(disk.free for disk in disks))} free)")
    if code == codes.TMP_FULL:
        cleared = [entry for entry in cleared if not entry.startswith("disk")]
    if stage.oom_killed is False and code != codes.OUT_OF_MEMORY:
        cleared.append("the OOM killer")
    return cleared

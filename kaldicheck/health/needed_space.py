"""Whether what a job needs fits in a temporary directory."""

from kaldicheck import codes
from kaldicheck.findings import Finding
from kaldicheck.health.directories import Inspection
from kaldicheck.host.memory import available_memory
from kaldicheck.units import size_text


def need_finding(inspection: Inspection, need: int) -> Finding | None:
    if not need or not inspection.disk:
        return None
    path, needed = inspection.path, f"{size_text(need)} will not fit in {inspection.path}"
    advice = "use a larger disk: TMPDIR moves sort's files, --copy-feats-tmproot DIR/kaldi.XXXX nnet1's copy"
    if inspection.disk.total and need > inspection.disk.free:
        message = f"{needed}: {size_text(inspection.disk.free)} free, {size_text(need - inspection.disk.free)} short"
        return Finding(codes.TMP_FULL, "error", message, advice, path=path)
    if inspection.mount and inspection.mount.in_memory and need > (memory := available_memory().available):
        message = f"{needed} without swapping: its files take up memory, of which {size_text(memory)} is available"
        return Finding(codes.MEMORY_LOW, "warning", message, advice, path=path)
    if not inspection.disk.total:
        return Finding(codes.NOT_CHECKED, "warning", f"{path} reports no size, so what fits is unknown", path=path)
    return None

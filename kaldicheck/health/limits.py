"""When memory, processes, open files or pipes are too near their limits."""

from dataclasses import asdict

from kaldicheck import codes
from kaldicheck.findings import Finding
from kaldicheck.health.thresholds import COUNTS, MEMORY, Thresholds
from kaldicheck.host.limits import InheritedLimits, LimitUse
from kaldicheck.units import size_text

_FEW_OPEN_FILES = 128
_SMALL_FILE_LIMIT = 4 << 30  # archives and lattices commonly reach gigabytes


def use_findings(uses: list[LimitUse], *, with_margin: bool = False) -> dict[str, Finding]:
    """By scope and resource."""
    findings = {}
    for use in uses:
        if severity := _thresholds(use).severity(use.limit - use.used, use.limit, with_margin=with_margin):
            if use.resource == "memory":
                advice = "run fewer jobs at once; files in a tmpfs take up memory too"
                finding = Finding(codes.MEMORY_LOW, severity, f"memory is low: {use_text(use)}", advice)
            else:
                message = f"near the limit on {use.resource}: {use_text(use)}"
                finding = Finding(codes.LIMIT_NEAR, severity, message, "run fewer jobs at once, or raise that limit")
            findings[f"{use.scope} {use.resource}"] = finding
    return findings


def inherited_limit_findings(limits: InheritedLimits) -> dict[str, Finding]:
    """Limits that are too tight whatever is in use, by their names."""
    tight = {}
    if 0 <= limits.open_files < _FEW_OPEN_FILES:
        tight["ulimit -n"] = f"a process may open only {limits.open_files} files", "raise `ulimit -n`"
    if 0 <= limits.file_size < _SMALL_FILE_LIMIT:
        tight["ulimit -f"] = f"no file may grow past {size_text(limits.file_size)}", "raise `ulimit -f`"
    if limits.pipe_size < limits.usual_pipe_size:
        size, usual = size_text(limits.pipe_size), size_text(limits.usual_pipe_size)
        tight["pipe size"] = (
            f"this user holds so many pipes that new ones get {size}, not {usual}",
            "pipelines are slower like this: run fewer jobs at once, or raise fs.pipe-user-pages-soft",
        )
    return {name: Finding(codes.LIMIT_NEAR, "warning", message, advice) for name, (message, advice) in tight.items()}


def use_text(use: LimitUse) -> str:
    if use.resource == "memory":
        return f"{size_text(use.limit - use.used)} of {size_text(use.limit)} available ({use.setting})"
    return f"{use.used:,} of {use.limit:,} in use ({use.setting})"


def use_facts(use: LimitUse) -> dict[str, object]:
    warning, critical = _thresholds(use).floors(use.limit)
    return asdict(use) | {"warning_below": warning, "critical_below": critical}


def _thresholds(use: LimitUse) -> Thresholds:
    return MEMORY if use.resource == "memory" else COUNTS

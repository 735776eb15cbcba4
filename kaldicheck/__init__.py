"""Integrity checks for Kaldi-style speech pipelines. The names in `__all__` are the whole public API."""

from importlib import import_module
from typing import TYPE_CHECKING

from kaldicheck.findings import CannotCheck, CheckFailed, Finding, Report

__version__ = "0.3.0"
__all__ = [
    "CannotCheck",
    "CheckFailed",
    "Finding",
    "Report",
    "check_ctc",
    "check_ctc_batch",
    "check_data",
    "check_health",
    "check_paths",
    "check_tables",
    "check_tmp",
    "explain",
    "run",
    "tap",
]

if TYPE_CHECKING:
    from kaldicheck.commands.ark import check_tables
    from kaldicheck.commands.check import check_paths
    from kaldicheck.commands.ctc import check_ctc, check_ctc_batch
    from kaldicheck.commands.data import check_data
    from kaldicheck.commands.explain import explain
    from kaldicheck.commands.health import check_health
    from kaldicheck.commands.run import run
    from kaldicheck.commands.tap import tap
    from kaldicheck.commands.tmp import check_tmp

# Loaded on first use, so that `run` never pays for numpy.
_HOMES: dict[str, str] = {
    "check_ctc": "ctc",
    "check_ctc_batch": "ctc",
    "check_data": "data",
    "check_paths": "check",
    "check_tables": "ark",
    "tap": "tap",
    "check_health": "health",
    "check_tmp": "tmp",
    "explain": "explain",
    "run": "run",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'kaldicheck' has no attribute {name!r}")
    return getattr(import_module(f"kaldicheck.commands.{_HOMES[name]}"), name)


def _report_text(report: Report) -> str:
    from kaldicheck.render.as_text import report_text

    return report_text(report)


def _report_json(report: Report) -> str:
    from kaldicheck.render.as_json import report_json

    return report_json(report)


Report._to_text, Report._to_json = _report_text, _report_json

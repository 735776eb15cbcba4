"""How kaldicheck stands in for a command towards its caller: the exit status, and the streams."""

import contextlib
import os
import sys

from kaldicheck.cli import die_by
from kaldicheck.findings import Report

HIDDEN_FAILURE, STALLED = 65, 124


def exit_status(report: Report, keep_status: bool, strict: bool) -> int:
    if report.facts["stopped_for"]:
        return STALLED if report.facts["stopped_for"] == "stalled" else HIDDEN_FAILURE
    if report.facts["signal"]:
        die_by(report.facts["signal"])
    unsound = report.verdict == "failed" or (strict and report.verdict == "warning")
    return int(report.facts["exit_code"]) or (HIDDEN_FAILURE if unsound and not keep_status else 0)


def step_aside(keep_stdout: bool = False) -> None:
    """Leave stdin and stdout to the command, so that their far ends see it close them."""
    with contextlib.suppress(OSError), open(os.devnull, "r+b", buffering=0) as nothing:
        for stream in filter(None, [sys.stdin, None if keep_stdout else sys.stdout]):
            os.dup2(nothing.fileno(), stream.fileno())
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # numpy only verifies tables here; its threads would spin beside the job

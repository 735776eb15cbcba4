"""The findings that are about the supervision itself."""

import os

from kaldicheck import codes
from kaldicheck.findings import Finding


def limited(kind: str, unseen: str | None, message: str) -> Finding:
    """`unseen` is what the closing line names as not checked."""
    return Finding(codes.SUPERVISION_LIMITED, "note", message, kind=kind, subject=unseen)


def unsupervised(why: object) -> Finding:
    return limited("unsupervised", "the whole command", f"{why}, so the command runs without supervision")


def ended_early(why: str) -> Finding:
    message = f"{why}, so the rest of the command runs without supervision"
    return limited("supervisor-ended", "the rest of the command", message)


def write_cut(program: str, why: str) -> Finding:
    message = f"the output of {program} may be damaged: under tracing a signal interrupted its write, and {why}"
    advice = "run this step again; `--supervisor wrappers` traces nothing"
    return Finding(codes.OUTPUT_CUT, "error", message, advice, subject=program)


def relay_died() -> Finding:
    message = (
        "kaldicheck's relay (kc-relay), which passes the command's output on, was killed: "
        "output may be lost, and what wrote after that got SIGPIPE or an I/O error"
    )
    advice = "run the command again; with `--no-relay`, or with its output in a file, there is no relay"
    return Finding(codes.OUTPUT_CUT, "error", message, advice, subject="the relay")


def internal_error(error: Exception) -> Finding:
    if os.environ.get("KALDICHECK_DEBUG"):
        import traceback

        traceback.print_exception(error)
    message = f"part of the diagnosis failed ({type(error).__name__}: {error}); the command is not affected"
    return Finding(codes.INTERNAL_ERROR, "note", message, "this is a bug in kaldicheck; KALDICHECK_DEBUG=1 shows where")

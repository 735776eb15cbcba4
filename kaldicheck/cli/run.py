"""kaldicheck run"""

import contextlib
import os
import sys
from typing import Any

import click

from kaldicheck.cli import die_by
from kaldicheck.cli.teller import Teller, tell
from kaldicheck.findings import Report

HIDDEN_FAILURE, STALLED = 65, 124

# What to look for, as opposed to how to tell it. `cmd` takes these too.
_JUDGING_OPTIONS = [
    click.option("--keep-status", is_flag=True, help="Exit with the command's own status, whatever is found."),
    click.option("--strict", is_flag=True, help="Exit 65 on warnings too."),
    click.option("--ignore", multiple=True, metavar="CODE|PROGRAM", help="Drop such findings. May be repeated."),
    click.option(
        "--max-loss",
        type=click.FloatRange(0, 100),
        default=5.0,
        metavar="PERCENT",
        help="Losing more of a step's utterances is an error, less a warning.  [default: 5]",
    ),
    click.option("--no-verify", is_flag=True, help="Do not read back the tables that stages wrote."),
    click.option(
        "--stall",
        type=click.FloatRange(0),
        default=600.0,
        metavar="SECONDS",
        help="Warn of a pipeline that has not moved for this long; 0 turns it off.  [default: 600]",
    ),
    click.option("--kill-stalled", is_flag=True, help="End the command on a stall, and exit 124."),
    click.option(
        "--supervisor",
        type=click.Choice(["auto", "trace", "wrappers"]),
        default="auto",
        help="auto traces, and uses wrappers where tracing is refused.",
    ),
]


def judging_options(function: Any) -> Any:
    for option in reversed(_JUDGING_OPTIONS):
        function = option(function)
    return function


@click.command(context_settings={"allow_interspersed_args": False})
@click.option("-c", "shell_text", metavar="TEXT", help="Run TEXT with bash, as in -c 'a | b'.")
@click.option("-v", "--verbose", is_flag=True, help="Show every pipeline, with bytes, CPU time and peak memory.")
@click.option("--json", "json_path", metavar="FILE", help="Also write the report as JSON.")
@click.option("--fail-fast", is_flag=True, help="End the command at the first failure, hidden or not.")
@judging_options
@click.argument("words", nargs=-1, type=click.UNPROCESSED, metavar="[--] COMMAND...")
def command(
    words: tuple[str, ...],
    shell_text: str | None,
    verbose: bool,
    json_path: str | None,
    keep_status: bool,
    strict: bool,
    no_verify: bool,
    **options: Any,
) -> int:
    """Run a recipe command and name the first failing stage.

    The exit status is the command's own, or 65 if that was 0 although something failed.
    """
    from kaldicheck.checks.run import run

    if bool(words) == (shell_text is not None):
        raise click.UsageError("give either a COMMAND or -c TEXT")
    if json_path == "-":
        raise click.UsageError("--json needs a file here: stdout is the command's")
    if keep_status and (options["fail_fast"] or options["kill_stalled"]):
        raise click.UsageError("--keep-status cannot go with --fail-fast or --kill-stalled, which end the command")
    _name_as_a_shell_would(words[0] if words else "bash")
    teller = Teller(verbose)
    report = run(
        list(words) or shell_text or "",
        verify=not no_verify,
        on_start=lambda: step_aside(keep_stdout=(json_path or "").startswith(("/dev/", "/proc/"))),
        on_finding=teller.finding,
        on_pipeline=teller.pipeline if verbose else None,
        **options,
    )
    try:
        teller.conclude(report, json_path)
    except Exception as error:  # nothing here may change the command's status
        tell([f"kaldicheck: {report.verdict.upper()}; could not print the report ({type(error).__name__})"])
    return exit_status(report, keep_status, strict)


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


def _name_as_a_shell_would(program: str) -> None:
    """Shells export the path of each program that they start as $_."""
    if os.path.basename(os.environ.get("_", "")) == "kaldicheck":
        places = [""] if "/" in program else os.get_exec_path()
        paths = (os.path.join(place, program) for place in places)
        os.environ["_"] = next((path for path in paths if os.access(path, os.X_OK)), program)

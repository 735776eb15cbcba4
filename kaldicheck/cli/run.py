"""kaldicheck run"""

import os
from typing import Any

import click

from kaldicheck.cli.live_output import LiveOutput
from kaldicheck.cli.output import ignore_option, max_loss_option, tell
from kaldicheck.cli.stand_in import exit_status, leave, require_room_for_a_child, run_unsupervised, step_aside

# What to look for, as opposed to how to tell it. `cmd` takes these too.
_JUDGING_OPTIONS = [
    click.option("--keep-status", is_flag=True, help="Exit with the command's own status, whatever is found."),
    click.option("--strict", is_flag=True, help="Exit 65 on warnings too."),
    ignore_option,
    max_loss_option,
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


@click.command(
    context_settings={"allow_interspersed_args": False}, short_help="Run a command and name the first failing stage."
)
@click.option("-c", "shell_text", metavar="TEXT", help="Run TEXT with bash, as in -c 'a | b'.")
@click.option("-v", "--verbose", is_flag=True, help="Show every pipeline, with bytes, CPU time and peak memory.")
@click.option("--json", "json_path", metavar="FILE", help="Also write the report as JSON.")
@click.option("--fail-fast", is_flag=True, help="End the command at the first failure, hidden or not.")
@click.option("--no-relay", is_flag=True, help="Leave a pipe or terminal on stdout and stderr as it is, and hear less.")
@click.option("--no-journal", is_flag=True, help="Keep no journal; `status` and `report` will not know of this run.")
@click.option(
    "--notify",
    metavar="COMMAND",
    help="Run COMMAND with the report on its stdin at each new root cause or stall, and at the end of a failed run.",
)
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
    no_relay: bool,
    no_journal: bool,
    **options: Any,
) -> int:
    """Run a recipe command and name the first failing stage.

    The exit status is the command's own, or 65 if that was 0 although something failed.
    """
    from kaldicheck.commands.run import command_words, run
    from kaldicheck.supervise.job import CannotFork

    if bool(words) == (shell_text is not None):
        raise click.UsageError("give either a COMMAND or -c TEXT")
    if json_path == "-":
        raise click.UsageError("--json needs a file here: stdout is the command's")
    if keep_status and (options["fail_fast"] or options["kill_stalled"]):
        raise click.UsageError("--keep-status cannot go with --fail-fast or --kill-stalled, which end the command")
    _name_as_a_shell_would(words[0] if words else "bash")
    output = LiveOutput(verbose)
    argv = command_words(list(words) or shell_text or "")
    try:
        require_room_for_a_child()
        report = run(
            argv,
            verify=not no_verify,
            relay=not no_relay,
            journal=not no_journal,
            on_start=lambda: step_aside(keep_outputs=(json_path or "").startswith(("/dev/", "/proc/"))),
            on_finding=output.finding,
            on_pipeline=output.pipeline if verbose else None,
            **options,
        )
    except CannotFork as reason:
        return run_unsupervised(argv, reason, json_path)
    try:
        output.conclude(report, json_path)
    except Exception as error:  # nothing here may change the command's status
        tell([f"kaldicheck: {report.verdict.upper()}; could not print the report ({type(error).__name__})"])
    return leave(exit_status(report, keep_status, strict))


def _name_as_a_shell_would(program: str) -> None:
    """Shells export the path of each program that they start as $_."""
    if os.path.basename(os.environ.get("_", "")) == "kaldicheck":
        places = [""] if "/" in program else os.get_exec_path()
        paths = (os.path.join(place, program) for place in places)
        os.environ["_"] = next((path for path in paths if os.access(path, os.X_OK)), program)

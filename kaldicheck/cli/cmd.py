"""kaldicheck cmd"""

import contextlib
import sys
from typing import Any

import click

from kaldicheck.cli.output import tell
from kaldicheck.cli.run import judging_options
from kaldicheck.cli.status import exit_status, require_room_for_a_child, run_unsupervised, step_aside
from kaldicheck.render.escape import printable


@click.command(
    context_settings={"allow_interspersed_args": False}, short_help="Supervise a launcher's jobs on their nodes."
)
@judging_options
@click.argument("words", nargs=-1, required=True, type=click.UNPROCESSED, metavar="LAUNCHER ...")
def command(words: tuple[str, ...], **options: Any) -> int:
    """Supervise each job of run.pl, queue.pl, slurm.pl or retry.pl on the node where it runs.

    A job that failed or lost data fails, with the report in its log. The exit status is the launcher's.

    \b
      export train_cmd="kaldicheck cmd slurm.pl --mem 4G"
    """
    from kaldicheck.cluster.wrapping import wrapped
    from kaldicheck.commands.cmd import new_token, submit
    from kaldicheck.kaldi.launchers import parse_call
    from kaldicheck.supervise.job import CannotFork, become, shell_status
    from kaldicheck.supervise.limits import fill_closed_streams
    from kaldicheck.supervise.nesting import is_supervised

    if options["keep_status"] and options["kill_stalled"]:
        raise click.UsageError("--keep-status cannot go with --kill-stalled, which ends the job")
    call, settings = parse_call(words), _settings(options)
    try:
        if call is None:
            become(list(words))
        if is_supervised():  # the outer kaldicheck sees local jobs, reads the records of the others, and reports
            become(list(words) if call.is_local else wrapped(call, new_token(), settings))
        fill_closed_streams()
        require_room_for_a_child()
        report = submit(call, settings, options["max_loss"], step_aside)
    except CannotFork as reason:
        return run_unsupervised(list(words), reason)
    except OSError as error:
        tell([f"kaldicheck cmd: cannot start {printable(words[0])}: {error.strerror}"])
        return shell_status(error.errno)
    if report.verdict != "ok":
        from kaldicheck.render.failure import submission_lines
        from kaldicheck.render.style import Style

        with contextlib.suppress(Exception):  # nothing here may change the launcher's status
            tell(submission_lines(report, Style.of(sys.stderr)))
    return exit_status(report, keep_status=True, strict=False)


def _settings(options: dict[str, Any]) -> list[str]:
    """The options that were given, as words for the node: a scheduler need not pass the environment on."""
    context, words = click.get_current_context(), []
    for name, value in options.items():
        if context.get_parameter_source(name) is not click.core.ParameterSource.DEFAULT:
            words += [f"{name.replace('_', '-')}={each}" for each in (value if isinstance(value, tuple) else [value])]
    return words

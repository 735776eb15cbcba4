"""`kaldicheck health`."""

from typing import Any

import click

from kaldicheck.cli.output import json_option
from kaldicheck.cli.plugin import conclude, critical_option, quiet_option, store, timeout_option, warning_option
from kaldicheck.findings import CannotCheck, Report

_WRITE_SECONDS = 2.0


@click.command("health", short_help="Check disks, memory, limits and running pipelines; made for cron.")
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@warning_option
@critical_option
@timeout_option
@click.option(
    "--stall", type=float, default=600, show_default=True, metavar="SECONDS", help="A pipeline idle so long is stuck."
)
@quiet_option
@click.option("--state", metavar="FILE", help="Remember checks there: speak only of changes, and warn of trends.")
@click.option("--prometheus", metavar="FILE", help="Also write a node_exporter text file, atomically.")
@json_option
def command(quiet: bool, prometheus: str | None, json_path: str | None, **options: Any) -> int:
    """Check the PATHs that jobs write to (default: the working directory), the temporary directories, memory,
    limits, and the Kaldi pipelines that run on this host.

    Exit status: 0 OK, 1 WARNING, 2 CRITICAL, 3 UNKNOWN.
    """
    from kaldicheck.commands.health import check_health

    report = check_health(**options)
    stored = prometheus is None or store(report, lambda: _write_metrics(report, prometheus))
    if changes := report.facts.get("changes"):
        speak = bool(changes["new"] or changes["recovered"]) or not stored
    else:
        speak = not quiet or report.verdict != "ok"
    return conclude("HEALTH", report, json_path, speak=speak)


def _write_metrics(report: Report, path: str) -> None:
    from kaldicheck.host.files import replace_file
    from kaldicheck.host.isolation import call_with_timeout
    from kaldicheck.render.prometheus import prometheus_text

    content = prometheus_text(report)
    try:
        call_with_timeout(_WRITE_SECONDS, path, lambda: replace_file(path, content))
    except OSError as error:
        raise CannotCheck(f"cannot write {path}: {error.strerror}") from error

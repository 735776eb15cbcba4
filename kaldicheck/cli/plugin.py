"""Options and output of the commands that follow the monitoring-plugin convention."""

import sys
from collections.abc import Callable

import click

from kaldicheck import codes
from kaldicheck.cli.output import show, write_json
from kaldicheck.findings import CannotCheck, Finding, Report
from kaldicheck.render.style import Style

warning_option = click.option(
    "-w", "--warning", metavar="FREE", help="Warn below this much free space: 10%, 20G or both.  [default: 10%,200G]"
)
critical_option = click.option("-c", "--critical", metavar="FREE", help="Critical below this.  [default: 5%,20G]")
timeout_option = click.option(
    "-t", "--timeout", type=float, default=10, show_default=True, metavar="SECONDS", help="Wait no longer for a mount."
)
quiet_option = click.option("-q", "--quiet", is_flag=True, help="Print nothing when all is well.")


def store(report: Report, write: Callable[[], None]) -> bool:
    """A file that cannot be written joins the findings: it must not hide the full disk that is the reason."""
    try:
        write()
    except CannotCheck as error:
        notes = sum(finding.severity == "note" for finding in report.findings)
        report.findings.insert(len(report.findings) - notes, Finding(codes.NOT_CHECKED, "warning", str(error)))
        return False
    return True


def conclude(name: str, report: Report, json_path: str | None, *, speak: bool, perfdata: bool = True) -> int:
    """Store and print the report, and return its exit status."""
    from kaldicheck.render.monitoring import monitoring_lines, status_of

    stored = store(report, lambda: write_json(report, json_path))
    if (speak or not stored) and json_path != "-":
        show(monitoring_lines(name, report, Style.of(sys.stdout), perfdata=perfdata), sys.stdout)
    return int(status_of(report))

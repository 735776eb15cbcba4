"""Cuts a log into jobs, at the launchers' headers and after each step that failed, and rebuilds their stages."""

import html
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from kaldicheck.cluster.wrapping import END_OF_REPORT, unwrapped
from kaldicheck.logs.header import read_footer, read_time
from kaldicheck.logs.lines import split_lines
from kaldicheck.logs.reading import Repeat, Text
from kaldicheck.logs.stages.rebuild import Rebuild

_LONGEST_COMMAND = 200_000
_MAX_COMMAND_LINES = 100
_REPORT_LINES = 25
_QUOTING = re.compile(r"^(?:> ?)+")  # of a mail or a web page
_MARKDOWN = re.compile(r"^(?:\*\*|`{1,3} ?)(?=\w)|(?<=[\w.])\*\*\s*$| ?`{1,3}\s*$")


@dataclass
class LoggedJob:
    rebuild: Rebuild
    has_header: bool = False
    host: str | None = None
    scheduler_id: str | None = None
    token: str | None = None  # names the call of `kaldicheck cmd` that submitted it
    started: float | None = None  # only of a job that went through a queue
    lines: int = 0


def read_jobs(items: Iterable[Text | Repeat], log: str, ids: Iterator[int], started: float) -> Iterator[LoggedJob]:
    """run.pl writes the command before "# Started at"; the others write it after that, and after "# Running on"."""
    job = LoggedJob(Rebuild(log, None, ids, started))
    comment: list[str] = []  # the last line that starts with "# ", and those after it
    awaits_command = False
    report_ends = 0  # the last line that a report of kaldicheck's own may reach
    for item in items:
        if isinstance(item, Repeat):
            job.rebuild.repeat(*item)
            continue
        if item.text.startswith(("kaldicheck: FAILED", "kaldicheck: WARNING")):
            report_ends = item.number + _REPORT_LINES
        if item.number <= report_ends and not item.text.startswith("# "):
            report_ends = 0 if item.text.startswith(END_OF_REPORT) else report_ends
            continue
        for position, text in enumerate(_pieces(item.text)):
            if text.startswith("# Running on ") or (text.startswith("# Started at ") and not awaits_command):
                awaits_command = text.startswith("# Running")
                if job.has_header or job.lines > (0 if awaits_command else len(comment)):
                    yield job
                command, token = unwrapped("\n".join(comment)[2:] if not awaits_command else "")
                job = LoggedJob(Rebuild(log, command, ids, started), True, token=token)
                job.host = text.split()[3] if awaits_command else None
                comment = []
            elif footer := read_footer(text):
                job.rebuild.end(item.number, text, footer)
                awaits_command, job.lines = False, job.lines + 1
            elif awaits_command and text.startswith("# Started at"):
                job.started = read_time(text)
            elif awaits_command and "SLURM" in text.partition("=")[0]:
                job.scheduler_id = text.partition("=")[2] if text.startswith("# SLURM_JOB_ID=") else job.scheduler_id
            elif awaits_command and text.startswith("# "):
                command, job.token = unwrapped(text[2:])
                job.rebuild, awaits_command = Rebuild(log, command, ids, started), False
            else:
                if (job.rebuild.footer or not job.has_header) and job.rebuild.is_over_before(text):
                    yield job
                    job = LoggedJob(job.rebuild.next_step())
                job.lines += 1
                if text.startswith("# ") or (comment and len(comment) < _MAX_COMMAND_LINES):
                    comment = [text] if text.startswith("# ") else [*comment, text]
                job.rebuild.take(item.number, text, position == 0)
    yield job


def _pieces(text: str) -> Iterator[str]:
    if "&quot;" in text or "&gt;" in text or "&#39;" in text:
        text = html.unescape(text)
    text = _QUOTING.sub("", text.replace("\xa0", " "))
    if text.startswith(("**", "`")) or text.rstrip().endswith(("**", "`")):
        text = _MARKDOWN.sub("", text)
    before, started, after = text.partition("# Started at ")
    if started and (start := before.rfind("# ")) > 0:  # a header in the middle of a sentence
        text = f"{before[:start]}\n{before[start:]}{started}{after}"
    return split_lines(text, _LONGEST_COMMAND)

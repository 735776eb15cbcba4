"""Runs a command with Python stages in each of the three ways in which kaldicheck sees one."""

import shlex
import textwrap
from pathlib import Path

from support import sh

VIEWS = ["trace", "wrappers", "explain"]


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(textwrap.dedent(text).lstrip("\n") + "\n")


def seen(view, command, prelude="", **options):
    """The report on a shell command. `explain` gets the log of a run.pl job."""
    if view == "explain":
        words = shlex.join(shlex.split(command))
        script = f"run.pl job.log {words} 2> /dev/null; kaldicheck explain --json report.json job.log"
    else:
        given = f"-c {shlex.quote(command)}" if set(command) & set("|&$") else f"-- {command}"
        script = f"kaldicheck run --json report.json --supervisor {view} {given}"
    result = sh(prelude + script, **options)
    assert "internal-error" not in result.codes, result.err
    return result


def faults(result):
    """The program, code and message of each error and warning."""
    found = [finding for finding in result.report["findings"] if finding["severity"] != "note"]
    return [((finding["stage"] or {}).get("program"), finding["code"], finding["message"]) for finding in found]


def assert_one_fault(result, program, code, *words):
    found = faults(result)
    assert [fault[:2] for fault in found] == [(program, code)], found
    assert [word for word in words if word not in found[0][2]] == [], found

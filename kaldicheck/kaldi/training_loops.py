"""The iteration that a job of a training belongs to, and the option with which the training goes on from there."""

import os
import re

from kaldicheck.kaldi.script_calls import has_option, joined_lines

ITERATION_MODELS = ("mdl", "raw", "ie", "dubm")  # iteration N starts from N.mdl, or the like

_DRIVER = re.compile(r"train(?:_\w+)?\.py")
# A driver runs its diagnostics in the background, so their logs may be of an earlier iteration.
_DRIVER_LOG = re.compile(r"(?:train\.(\d{1,6})\.\d+|(?:average|select)\.(\d{1,6}))\.log")
_LOOP = re.compile(r"^while \[ \$(?P<counter>\w+) -l[te] .*?^done\b", re.MULTILINE | re.DOTALL)


def iteration_of_model(path: str) -> int | None:
    """The iteration that starts from this file."""
    number, _, suffix = os.path.basename(path).partition(".")
    return int(number) if re.fullmatch(r"[0-9]{1,6}", number) and suffix in ITERATION_MODELS else None


def iteration_in_driver(program: str, log: str) -> int | None:
    """Of the Python drivers of nnet3 and chain training."""
    match = _DRIVER.fullmatch(program) and _DRIVER_LOG.fullmatch(os.path.basename(log))
    return int(match[1] or match[2]) if match else None


def iteration_in_script(text: str, log: str) -> int | None:
    """None unless the script's --stage skips the earlier iterations, and this one can be done a second time."""
    name = re.fullmatch(r"(.+?)\.(\d{1,6})((?:\.JOB)?\.log)", os.path.basename(log))
    if not (name and has_option(text, "stage")):
        return None
    for loop in _LOOP.finditer(text):
        counter = rf"\$\{{?{loop['counter']}\b\}}?"
        job = re.search(rf"/{re.escape(name[1])}\.{counter}{re.escape(name[3])}", loop[0])
        before = loop[0][: job.start()] if job else ""
        rewrites_model = re.search(rf"(\S+/{counter}\.mdl) \1", before)  # as MLLT does
        if re.search(rf"\[ \$stage -le {counter} \]", before) and not rewrites_model:
            return int(name[2])
    return None


def option_passed_as_stage(text: str, trainer: str) -> str | None:
    """The script's own option that it gives the trainer as --stage: usually --train-stage."""
    calls = [line for line in joined_lines(text) if trainer in line and not line.lstrip().startswith("#")]
    passed = {match and match[1] for match in (re.search(r"--stage[ =]\"?\$\{?(\w+)", call) for call in calls)}
    variable = passed.pop() if len(passed) == 1 else None
    is_own = variable and variable != "stage" and has_option(text, variable)
    return f"--{variable.replace('_', '-')}" if variable and is_own else None

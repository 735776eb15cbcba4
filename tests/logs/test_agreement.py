"""`explain` on the logs of the faults that `run` is tested with."""

import gzip
import html
import re
import shlex
from pathlib import Path

import pytest
from faults import FAULTS, HEALTHY
from support import sh

import kaldicheck

pytestmark = pytest.mark.usefixtures("corpus")


def make_log(command, setup=":"):
    # The launcher passes a word without white space to the shell as it is.
    words = re.findall(r"(?:'[^']*'|\S)+", command)
    words = [word[1:-1] if word.startswith("'") and word.endswith("'") and len(word) > 2 else word for word in words]
    sh(f"{setup}\nrun.pl exp/log/job.log {shlex.join(words)}", private_mounts=True)
    return Path("exp/log/job.log")


def verdict(path):
    report = kaldicheck.explain(path)
    first = report.findings[0] if report.findings else None
    return report.verdict, first and first.stage and first.stage.program, first and first.code


@pytest.mark.parametrize("name", FAULTS)
def test_it_agrees_with_run_or_says_that_it_cannot_tell(name):
    fault = FAULTS[name]
    log = make_log(fault.command, fault.setup)
    assert verdict("exp") == ("failed", fault.program, fault.in_a_log or fault.code), log.read_text(errors="replace")
    first = kaldicheck.explain(log).findings[0]
    assert re.match(r"exp/log/job\.log:\d+: ", first.evidence[0])
    assert fault.key in (None, first.key)
    assert first.confidence != "certain" or not fault.in_a_log


@pytest.mark.parametrize("name", HEALTHY)
def test_no_false_alarm(name):
    assert verdict(make_log(HEALTHY[name]))[0] == "ok"


def old_kaldi(text):
    text = re.sub(r"\[5\.5\.\d+\]", "", text)
    return re.sub(r"(ERROR .*)\n", r"\1\n\1\n\n[stack trace: ]\nkaldi::KaldiGetStackTrace()\n", text)


AS_THEY_COME = {
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "UTF-16": lambda text: text.encode("utf-16"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "colour": lambda text: text.replace("ERROR", "\x1b[01;31m\x1b[KERROR\x1b[m\x1b[K").encode(),
    "binary bytes": lambda text: text.encode().replace(b"#\n", b"#\n\0\xff\xfe\x01BFM \x04\n"),
    "a mail": lambda text: ("Hi,\nI get this:\n" + re.sub("(?m)^", "> ", text) + "\nAny idea?").encode(),
    "a web page": lambda text: f"It fails, see: {html.escape(' '.join(text.split()))} What can I do?".encode(),
    "no header": lambda text: text.split("#\n", 1)[1].encode(),
    "no header, no footer": lambda text: text.split("#\n", 1)[1].partition("# Accounting")[0].encode(),
    "old Kaldi": lambda text: old_kaldi(text).encode(),
    "twice": lambda text: 2 * text.encode(),
}


@pytest.mark.parametrize(
    "name",
    [
        "an early close, SIGPIPE ignored",
        "wrong dimension, and the reader exits last",
        "disk full",
        "gzip cut",
        "command not found",
        "a speaker without CMVN",
        "archive cut",
    ],
)
def test_logs_as_they_really_come(name):
    log = make_log(FAULTS[name].command, FAULTS[name].setup) if name in FAULTS else make_log(HEALTHY[name])
    expected, found = verdict(log), {}
    for form, change in AS_THEY_COME.items():
        Path("other.txt").write_bytes(change(log.read_text()))
        found[form] = verdict("other.txt")
    assert found == dict.fromkeys(AS_THEY_COME, expected)

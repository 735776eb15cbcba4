"""A report's text, JSON and exception."""

import json
import pickle
import re
from pathlib import Path

import pytest
from support import python, sh

from kaldicheck import CheckFailed, Finding, Report

DAMAGE = """truncate -s 100000 mfcc/raw.ark; printf '<blank> 0\\na 1\\n' > tokens.txt
    run.pl log/a.log copy-feats scp:data/feats.scp ark:a.ark 2> /dev/null"""
PIPELINE = "copy-feats ark:missing.ark ark:- 2> a.log | cat"


def from_python(call):
    program = f"import kaldicheck as k; r = k.{call}; open('own.json', 'w').write(r.json()); print(r.text(), end='')"
    return python(program)


@pytest.mark.parametrize(
    ("command", "call"),
    [
        ("ark scp:data/feats.scp", "check_tables('scp:data/feats.scp')"),
        ("data data", "check_data('data')"),
        ("check data", "check_paths('data')"),
        ("ctc data --tokens tokens.txt", "check_ctc('data', tokens='tokens.txt')"),
        ("explain log", "explain('log')"),
    ],
)
def test_text_and_json_are_the_commands(corpus, command, call):
    printed = sh(f"{DAMAGE}; kaldicheck {command} --json report.json").out
    assert (sh(from_python(call)).out, "Next: " in printed) == (printed, True)
    assert Path("own.json").read_text() == Path("report.json").read_text()


def without_figures(text):
    return re.sub(r"[\d.,]+( [KMGT]?i?B)?", "N", text)


@pytest.mark.parametrize("name", ["tmp", "health"])
def test_the_text_of_a_monitor(alone, name):
    result = alone(f"""small t size=1m; head -c 1m /dev/zero > t/x; kaldicheck {name} t >&2
        {from_python(f"check_{name}(['t'])")}""")
    assert result.out.startswith(f"KALDICHECK {name.upper()} CRITICAL")
    assert without_figures(result.out) == without_figures(result.err)


def test_the_text_of_a_run(kaldi, work):
    printed = sh(f"kaldicheck run -c '{PIPELINE}'").err
    text = sh(from_python(f"run({PIPELINE!r})")).out
    assert "First failing stage: copy-feats" in text
    assert without_figures(printed).endswith("\n" + without_figures(text))
    assert without_figures(sh(from_python("run('true')")).out) == "kaldicheck: OK (N sN N process)\n"


def test_a_report_that_a_caller_made_is_escaped():
    report = Report([Finding("file-missing", "error", "no \x1b[2J\udcff")])
    assert report.text() == "error [file-missing]: no \\x1b[2J\\xff\nkaldicheck: FAILED (1 error)\n"
    assert json.loads(report.json())["verdict"] == "failed"


@pytest.mark.parametrize(("severity", "strict"), [("error", False), ("warning", True)])
def test_a_failed_report_raises(severity, strict):
    report = Report([Finding("file-missing", severity, "no feats.scp")])
    with pytest.raises(CheckFailed, match=r"no feats\.scp") as raised:
        report.raise_if_failed(strict=strict)
    assert pickle.loads(pickle.dumps(raised.value)).report == report


@pytest.mark.parametrize(("severity", "strict"), [("warning", False), ("note", True)])
def test_others_do_not(severity, strict):
    assert Report([Finding("file-missing", severity, "")]).raise_if_failed(strict=strict) is None

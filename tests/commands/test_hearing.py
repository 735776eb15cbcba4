"""The report is the same wherever the job writes."""

import shlex
from pathlib import Path

import pytest
from faults import CMVN
from support import STREAMS, sh, with_streams

RUN = "kaldicheck run --json report.json"
LOSES = f"sed -i /spk2/d data/cmvn.scp; {CMVN.replace('ark:-', 'ark:out')}"
FILES = {
    "refuses.sh": 'echo "$0: starting"; echo note >&2; echo "$0: no such file data/lang/G.fst"; exit 1',
    "in_subshell.sh": 'set -e; ( echo "$0: no such file data/lang/G.fst"; exit 1 )',
    "complains.sh": 'echo "$0: starting"; echo "$0: no such file data/lang/G.fst" >&2; exit 1',
    "recipe.sh": "set -e; for i in {1..30}; do ls > /dev/null; done; bash refuses.sh; echo done",
    "train.py": 'import os\nfor _ in range(20000): os.stat(".")\nraise ValueError("Labels length is zero in batch 17")',
}
MISSING, TRAINER, LOST = "file-missing", "labels-empty", "records-lost"
CASES = {
    "a refusal on stdout": ("bash refuses.sh", "refuses.sh", MISSING),
    "a refusal on stderr": ("bash complains.sh", "complains.sh", MISSING),
    "a refusal in a subshell": ("bash in_subshell.sh", "in_subshell.sh", MISSING),
    "a refusal of a step": ("bash recipe.sh", "refuses.sh", MISSING),
    "a traceback after many calls": ("python3 train.py; exit", "train.py", TRAINER),
    "a loss": (LOSES, "apply-cmvn", LOST),
    "a loss after much output": (f"seq 900000; seq 900000 >&2; {LOSES}; seq 9", "apply-cmvn", LOST),
}

pytestmark = pytest.mark.usefixtures("scripts")


@pytest.fixture
def scripts(corpus):
    for name, text in FILES.items():
        Path(name).write_text(text + "\n")


def first_of(result):
    return result.first["stage"]["program"].strip("()"), result.first["code"]


@pytest.mark.parametrize("streams", [*STREAMS, "two files", "two pipes"])
@pytest.mark.parametrize("supervisor", ["trace", "wrappers"])
@pytest.mark.parametrize("name", CASES)
def test_the_commands_own_streams(name, supervisor, streams):
    command, *expected = CASES[name]
    result = sh(with_streams(f"{RUN} --supervisor {supervisor} -c {shlex.quote(command)}", streams))
    assert (first_of(result), len(result.codes)) == (tuple(expected), 1)


@pytest.mark.parametrize(
    "form",
    [
        "({}) 2>&1 | tee log",
        "({}) | tee log",
        "exec > >(tee log) 2>&1; {}",
        "({}) 2>&1 | sed s/^/:/",
        "exec &> log; {}",
    ],
)
@pytest.mark.parametrize("name", CASES)
def test_streams_that_the_job_makes(name, form):
    command, *expected = CASES[name]
    result = sh(f"{RUN} -c {shlex.quote('set -o pipefail; ' + form.format(command))}")
    assert first_of(result) == tuple(expected)


@pytest.mark.parametrize("supervisor", ["trace", "wrappers"])
@pytest.mark.parametrize("redirection", ["2>&1 | cat > log", "2> /dev/null"])
def test_a_loss_that_the_script_does_not_show(supervisor, redirection):
    assert sh(f"{RUN} --supervisor {supervisor} -c '{LOSES} {redirection}'").codes == [LOST]


@pytest.mark.parametrize("supervisor", ["trace", "wrappers"])
@pytest.mark.parametrize("name", ["refuses.sh", "recipe.sh"])
def test_a_script_that_is_started_by_its_first_line(supervisor, name):
    Path(name).write_text(f"#!/usr/bin/env bash\n{FILES[name]}\n")
    result = sh(f"chmod +x {name}; {RUN} --supervisor {supervisor} ./{name} > out 2> err")
    assert (first_of(result), result.report["facts"]["command"]) == (("refuses.sh", MISSING), [f"./{name}"])


@pytest.mark.parametrize("reader", ["tee log", "sed s/^/:/"])
def test_a_refusal_into_a_pipe(reader):
    result = sh(f"{RUN} -c 'set -o pipefail; bash refuses.sh | {reader}' 2>&1")
    assert first_of(result) == ("refuses.sh", MISSING)


def test_a_refusal_that_was_thrown_away_is_missed_with_a_note():
    result = sh(f"{RUN} bash refuses.sh > /dev/null")
    assert (result.codes[-1], "not all that refuses.sh printed" in result.err) == ("supervision-limited", True)


def test_data_on_stdout_is_not_taken_for_last_words():
    Path("make.sh").write_text("echo 'a.wav: No such file or directory'; exit 1")
    assert sh(f"{RUN} -c 'bash make.sh > list; exit'").codes == ["stage-failed"]


def test_an_old_complaint_on_stderr_is_not_taken_for_last_words():
    Path("step.sh").write_text('cd nowhere; sleep 1.3; printf "%s\\n" a b c "$0: too few speakers"; exit 1')
    result = sh(f"{RUN} bash step.sh")
    assert (result.first["stage"]["program"], result.first["evidence"]) == ("step.sh", ["step.sh: too few speakers"])


def test_what_was_not_heard_is_said():
    result = sh(with_streams(f"{RUN} --supervisor wrappers --no-relay -c '{LOSES}'", "terminal"))
    assert (result.codes, "not all that apply-cmvn printed" in Path("shown").read_text()) == (
        ["supervision-limited"],
        True,
    )


def test_so_are_the_last_words_of_a_script_that_hides_its_own_stream():
    result = sh(f"""{RUN} -c 'exec 2> >(sed s/^/:/); echo "it is over" >&2; exit 1'""")
    assert result.codes[:2] == ["stage-failed", "supervision-limited"]


def test_the_tracer_hears_without_the_relay_too():
    assert sh(with_streams(f"{RUN} --no-relay -c '{LOSES}'", "terminal")).codes == [LOST]

"""What real programs read, write, count and leave unread. `explain` must agree with `run` on the same log."""

import kaldiio
import numpy as np
import pytest
from support import sh

RUN = "kaldicheck run --json report.json --"
TABLES = r"""
for i in $(seq -w 1 20); do echo "u$i s"; done > utt2spk
echo s $(cut -d' ' -f1 utt2spk) > spk2utt
awk '{ print $1, "["; for (i = 0; i < 3000; i++) print i, 1; print "]" }' utt2spk | copy-feats ark:- ark,scp:f.ark,f.scp
awk '{ printf "%s", $1; for (i = 0; i < 3000; i++) printf " [ 0 1 ]"; print "" }' utt2spk > post
awk '{ print $1, "[ 1 2 ]" }' utt2spk > vectors
awk '{ print $1, "\n0 1 1 0,0,1\n1\n" }' utt2spk > lats
awk '{ print $1, "[ 2 ]" }' utt2spk | copy-matrix ark:- ark,scp:t.ark,t.scp; head -10 t.scp > half.scp
head -10 post > half.post; head -10 vectors > half.vectors; head -40 lats > half.lats
printf '#!/bin/sh\ngrep -Fwf <(cut -d" " -f1 $1) $2\n' | sed s/sh$/bash/ > filter_scp.pl; chmod +x filter_scp.pl
"""


@pytest.fixture
def tables(kaldi, work):
    assert sh(TABLES).status == 0


def run_and_explain(command):
    """The findings of each, without notes."""
    with open("job.sh", "w") as file:
        file.write(command)
    reports = [
        sh(f"{RUN} run.pl job.log bash job.sh").report,
        sh("kaldicheck explain --json report.json job.log").report,
    ]
    return [[finding for finding in report["findings"] if finding["severity"] != "note"] for report in reports]


@pytest.mark.parametrize(
    ("command", "amount"),
    [
        ("nnet3-get-egs --num-pdfs=1 --num-frames=1000 scp:f.scp ark:half.post ark:o", "10 of 20"),
        ("nnet3-get-egs-simple input=scp:t.scp output=scp:half.scp ark:o", "10 of 20"),
        ("nnet3-get-egs-simple input=scp:f.scp 'output=scp:head -5 f.scp |' ark:o", None),
        ("ivector-mean ark:spk2utt ark:half.vectors ark:o", "10 of 20"),
        ("lattice-interp ark:lats ark:half.lats ark:o", "10 of 20"),
        (
            "nnet3-get-egs --num-pdfs=1 --num-frames=999 scp:./f.scp 'ark:./filter_scp.pl ./utt2spk half.post |' ark:o",
            "10 of 20",
        ),
        ("lattice-interp ark:lats ark:half.lats ark:- | lattice-copy-backoff ark:lats ark:- ark:o", None),
        ("compose-transforms scp:t.scp scp:half.scp ark:o", "10 of 20"),
        ("lattice-union ark:lats ark:half.lats ark:o", None),
    ],
)
def test_losses_are_counted(tables, command, amount):
    for findings in run_and_explain(command):
        expected = [("error", f"{command.split()[0]} dropped {amount}")] if amount else []
        assert [(finding["severity"], finding["message"].partition(":")[0]) for finding in findings] == expected


def test_utterances_too_short_for_a_chunk(tables):
    sh("(cat f.scp; sed 's/^u/v/; s/$/[0:99]/' f.scp) > both.scp")
    command = "nnet3-get-egs-dense-targets --num-targets=2 --num-frames=1000 scp:both.scp scp:both.scp ark:o"
    for (finding,) in run_and_explain(command):
        assert (finding["key"], "dropped 20 of 40" in finding["message"]) == ("v01", True)
    assert run_and_explain(command.replace("=1000", "=1000,50")) == [[], []]  # as advised


@pytest.mark.parametrize(("output", "verdict"), [("pre_ali.1.gz", "ok"), ("ali.1.gz", "warning")])
def test_a_few_losses_of_a_first_pass_do_not_count(tables, output, verdict):
    sh("tail -n +2 vectors > most")
    assert sh(f"{RUN} ivector-mean ark:spk2utt ark:most 'ark:| gzip > ./{output}'").report["verdict"] == verdict
    assert sh(f"{RUN} ivector-mean ark:spk2utt ark:half.vectors 'ark:| gzip > ./{output}'").status == 65


@pytest.mark.parametrize(
    ("command", "code", "program"),
    [
        ("select-voiced-frames scp:f.scp ark:vectors ark:o", "length-mismatch", "select-voiced-frames"),
        ("weight-post ark:post ark:vectors ark:o", "length-mismatch", "weight-post"),
        ("sed s/^u/v/ lats > other; lattice-interp ark:lats ark:other ark:o", "key-missing", "lattice-interp"),
        (": > none; select-voiced-frames scp:f.scp ark:none ark:o", "empty-table", "select-voiced-frames"),
        (
            "echo a r 0 1 > s; extract-feature-segments scp:f.scp s ark:- | copy-feats ark:- ark:o",
            "key-missing",
            "extract-feature-segments",
        ),
    ],
)
def test_refused_records_are_no_empty_table(tables, command, code, program):
    for findings in run_and_explain(command):
        assert (findings[0]["code"], findings[0]["stage"]["program"]) == (code, program)
        assert code == "empty-table" or "empty-table" not in [finding["code"] for finding in findings]


@pytest.mark.parametrize(
    "command",
    [
        "echo a u01 0 1 > s; extract-feature-segments 'ark,s,cs:copy-feats scp:f.scp ark:- |' s ark:o",
        "printf 'a u01 0 1\\nb u01 1 1.5\\n' > s; extract-feature-segments --min-segment-length=0.8 scp:f.scp s ark:o",
        "trap '' PIPE; feat-to-dim 'ark:copy-feats scp:f.scp ark:- |' - 2>/dev/null",
        "sed 's/^0 1 1/0 1 2/' lats > other; lattice-equivalent ark:lats ark:other || true",
        "sox -n -b 16 a.wav synth 20 sine 300; echo 'a sox a.wav -t wav - |' > w; wav-to-duration scp:w ark:o",
    ],
)
def test_valid_uses_are_silent(tables, command):
    assert run_and_explain(command) == [[], []]
    for supervisor in ("trace", "wrappers"):
        assert "kaldicheck" not in sh(f"kaldicheck run --supervisor {supervisor} -- bash job.sh").err


def test_an_answer_that_fails_the_command_is_called_one(tables):
    result = sh(f"sed 's/^0 1 1/0 1 2/' lats > other; {RUN} lattice-equivalent ark:lats ark:other")
    assert (result.status, result.first["message"]) == (1, "lattice-equivalent answered no (exit 1)")


@pytest.mark.parametrize(
    ("program", "value", "key"),
    [
        ("copy-matrix", -np.inf, None),
        ("copy-matrix", np.nan, "b"),
        ("copy-matrix", np.inf, "b"),
        ("copy-feats", 1, "a"),
    ],
)
def test_only_logs_may_be_minus_inf_and_nothing_nan(kaldi, work, program, value, key):
    kaldiio.save_ark("in", {"a": np.float32([[1, -np.inf]]), "b": np.float32([[-np.inf, value]])})
    findings = sh(f"{RUN} {program} ark:in ark:out").report["findings"]
    assert [(finding["code"], finding["key"]) for finding in findings] == ([("non-finite", key)] if key else [])


def test_a_last_argument_that_is_an_input_is_searched(tables):
    result = sh(f"head -c -100 f.ark > cut.ark; {RUN} matrix-dim b,ark:cut.ark")
    assert (result.first["code"], result.first["key"]) == ("table-truncated", "u20")


def test_a_little_cut_from_a_wav_file(kaldi, work):
    sh("sox -n -r 16000 -b 16 a.wav synth 10 sine 300; truncate -s -8000 a.wav; echo u1 a.wav > w")
    result = sh(f"{RUN} compute-plp-feats p,scp:w ark:o")
    assert (result.first["code"], result.first["key"]) == ("bad-audio", "u1")

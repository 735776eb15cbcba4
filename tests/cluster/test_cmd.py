"""`kaldicheck cmd` in front of a launcher that runs jobs here."""

import json
import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest
from faults import CMVN
from hypothesis import example, given, settings
from hypothesis import strategies as st
from support import sh

import kaldicheck
from kaldicheck.cluster.wrapping import own_words, unwrapped, wrapped
from kaldicheck.kaldi.launchers import parse_call

SHARDS = """for n in 1 2 3 4; do
    grep ^spk$n data/feats.scp | copy-feats scp:- ark,scp:shard.$n.ark,shard.$n.scp 2> /dev/null; done"""
STEP = f"JOB=1:4 exp/log/a.JOB.log {CMVN.replace('data/feats', 'shard.JOB')} '|' add-deltas ark:- ark:out.JOB"


def output_of(log):
    return [line for line in Path(log).read_text(errors="surrogateescape").split("\n") if not line.startswith("#")]


def test_a_healthy_job_leaves_the_same_log_and_outputs(corpus):
    step = f"JOB=1:2 log/JOB.log {CMVN}JOB".replace("ark:-", "ark:out.")
    result = sh(f"run.pl {step}; mkdir bare; mv log out.* bare; kaldicheck cmd run.pl {step}; cmp out.2 bare/out.2")
    assert (result.status, result.out, result.err) == (0, "", "")
    assert output_of("log/2.log") == output_of("bare/log/2.log")
    record = json.loads(Path("log/.kaldicheck/2.json").read_text())
    assert (record["format"], record["job"], record["finished"], record["findings"]) == (1, 2, True, [])


@pytest.mark.parametrize("supervisor", ["trace", "wrappers"])
def test_a_job_that_lost_data_fails_with_one_summary(corpus, supervisor):
    result = sh(f"{SHARDS}; truncate -s 30000 shard.3.ark; kaldicheck cmd --supervisor {supervisor} run.pl {STEP}")
    assert result.status == 1
    assert f"kaldicheck: 1 of 4 jobs failed on {os.uname().nodename}: spk3_02 is cut short" in result.err
    assert "First failing stage: apply-cmvn" in Path("exp/log/a.3.log").read_text()
    first = kaldicheck.explain("exp").findings[0]
    assert (first.code, first.job, first.key, first.stage.log) == ("table-truncated", 3, "spk3_02", "exp/log/a.3.log")


def test_explain_prefers_the_record_and_ignores_one_of_an_earlier_run(corpus):
    job = "run.pl log/a.log copy-feats scp:data/feats.scp ark:out/f"
    sh(f"small out size=64k; kaldicheck cmd {job}; cp log/.kaldicheck/a.json old", private_mounts=True)
    assert [finding.code for finding in kaldicheck.explain("log").findings] == ["disk-full"]
    Path("log/.kaldicheck/a.json").write_text('{"format": 1, "findings": [')
    assert [finding.code for finding in kaldicheck.explain("log").findings] == ["write-failed"]
    for prefix in ("kaldicheck cmd", ""):
        sh(f"{prefix} {job}; cp old log/.kaldicheck/a.json")
        assert kaldicheck.explain("log").verdict == "ok"


def test_a_record_of_format_1_opens(work):
    Path("log/.kaldicheck").mkdir(parents=True)
    Path("log/.kaldicheck/a.json").write_text((Path(__file__).parent / "record-format-1.json").read_text())
    header = "# kaldicheck_job() ( true ) ; . job.sh kaldicheck_job python call=0123456789ab ; kaldicheck_job \n"
    Path("log/a.log").write_text(header + "# Started at noon\n#\n# Ended (code 65) at noon\n")
    (first,) = kaldicheck.explain("log").findings
    assert (first.code, first.job, first.hosts, first.key) == ("table-truncated", 3, ["node7"], "spk3_02")
    assert [(stage.program, stage.dim) for stage in first.pipeline] == [("apply-cmvn", 13), ("add-deltas", None)]


def test_a_record_that_cannot_be_written_fails_nothing(work):
    result = sh("mkdir log; touch log/.kaldicheck; kaldicheck cmd run.pl log/a.log echo fine")
    assert (result.status, result.err, output_of("log/a.log")) == (0, "", ["fine", ""])


def test_the_report_never_holds_the_launchers_phrase(work):
    Path("tool").write_text("echo 'Error: ended with status 0' >&2; exit 3")
    sh("kaldicheck cmd run.pl log/a.log bash tool")
    assert "> Error: ended with exit status 0" in Path("log/a.log").read_text().partition("kaldicheck: FAILED")[2]
    assert "with status" not in Path("log/a.log").read_text().partition("kaldicheck: FAILED")[2]


@pytest.mark.parametrize(
    ("options", "status"), [("", 1), ("--keep-status", 0), ("--ignore 'a b' --ignore file-missing", 0)]
)
def test_settings_reach_the_job_whatever_its_name(work, kaldi, options, status):
    job = "i=1:2 log/i.log copy-feats scp:no.scp ark:- '|' cat"
    assert sh(f"kaldicheck cmd {options} run.pl --mem 4G {job}").status == status


def test_inside_run_there_is_one_report(corpus):
    result = sh(f"{SHARDS}; rm shard.2.ark; kaldicheck run --json report.json kaldicheck cmd run.pl {STEP}")
    assert (result.status, result.codes, result.err.count("kaldicheck:")) == (65, ["file-missing"], 1)
    assert "kaldicheck" not in Path("exp/log/a.2.log").read_text()


@pytest.mark.parametrize("missing", ["job.sh", "python"])
def test_a_node_without_kaldicheck_still_runs_the_job(work, missing):
    argv = wrapped(parse_call(["run.pl", "log/a.log", "echo", "ran"]), "ab", [])
    argv[argv.index(".") + (1 if missing == "job.sh" else 3)] = "/no/such"
    assert (subprocess.run(argv).returncode, output_of("log/a.log")[-2]) == (0, "ran")


def test_what_path_sh_set_without_exporting_reaches_the_job(work):
    words = wrapped(parse_call(["run.pl", "log", "greet", "$who", "${list[1]}", ";", "false", "|", "true"]), "ab", [])
    path_sh = "set -u -o pipefail; who='a  b'; list=(x y); word=hello; greet() { echo $word \"$@\"; }"
    result = sh(f"{path_sh}; ( {' '.join(words[2:])} ) 2> log; echo $?; ls .kaldicheck")
    assert result.out == "hello a b y\n1\nlog.json\n"


PIECES = [
    "JOB",
    "x.JOB",
    "a b",
    "'",
    '"',
    "\\",
    "$HOME",
    "${#PATH}",
    "*",
    "{1,2}",
    "é",
    " ",
    "\t",
    "\n",
    "#",
    "~",
    "!",
    "=",
    "\udcff",
]
SYNTAX = [
    ["|", "cat"],
    [";", "echo"],
    [">", "out.JOB"],
    ["2>&1"],
    ["&&", "echo"],
    ["<(echo)"],
    ["$(echo)"],
    ["||", "exit", "3"],
]
words = st.lists(st.sampled_from(PIECES), max_size=3).map("".join).map(lambda word: [word])


@settings(max_examples=40)
@given(st.lists(st.one_of(words, words, st.sampled_from(SYNTAX)), max_size=5))
@example([['say "JOB"'], ["ark:gzip -c x.JOB |"], ["|", "cat"], [">", "out.JOB"], ["&", "wait"]])
def test_the_job_means_what_it_meant(tmp_path_factory, groups):
    job = ["run.pl", "JOB=2:2", "log/JOB.log", "printf", "'<%s>'", *(word for group in groups for word in group)]
    outcomes = []
    for prefix in ([], ["kaldicheck", "cmd"]):
        place = tmp_path_factory.mktemp("job")
        status = subprocess.run([*prefix, *job], cwd=place, capture_output=True).returncode
        log = (place / "log/2.log").read_bytes().partition(b"\n#\n")[2].rpartition(b"# Accounting")[0]
        files = {path.name: path.read_bytes() for path in place.iterdir() if path.is_file()}
        outcomes.append((status, status or re.sub(rb"/dev/fd/\d+|\d{4,}", b"", log), files))
    assert outcomes[0] == outcomes[1], shlex.join(job)


@pytest.mark.parametrize(
    ("line", "launcher", "logs", "first_word"),
    [
        ("utils/run.pl a.log x", "run.pl", ["a.log"], "x"),
        ("queue.pl -V -pe smp 4 --mem 4G N=2:3 -l a=b N/N.log x=1 y", "queue.pl", ["2/2.log", "3/3.log"], "x=1"),
        ("retry.pl --num-tries 3 slurm.pl --gpu 1 JOB=7 JOB.log -x", "slurm.pl", ["7.log"], "-x"),
    ],
)
def test_the_launchers_arguments(line, launcher, logs, first_word):
    call = parse_call(line.split())
    assert (call.launcher, list(call.logs), call.words[0]) == (launcher, logs, first_word)
    assert unwrapped(" ".join(wrapped(call, "ab12", [])[len(call.head) :])) == (" ".join(call.words) + " ", "ab12")
    assert own_words(parse_call(wrapped(call, "ab12", []))) == own_words(call) == call.words


def test_mistakes_are_left_to_the_launcher(work):
    assert (sh("kaldicheck cmd echo only.log").out, sh("kaldicheck cmd no.pl a.log x").status) == ("only.log\n", 127)


@pytest.mark.parametrize(
    ("path_sh", "job"),
    [
        ("set -e", "false ; touch went-on"),
        ("set -euo pipefail", "false | true ; touch went-on"),
        ("set -u", "echo $not_set ; touch went-on"),
        ("set -eE; trap 'echo trapped' ERR", "false"),
        ("hidden=a; list=(b c); echo 'echo $hidden ${list[1]}' > part.sh", ". ./part.sh"),
        ("name=hidden; hidden=a", "echo ${!name} ; env | grep -c hidden"),
        ("set -a; shown=a", "env | grep -c -e ^shown -e kaldicheck_"),
        ("set +B; shopt -s nullglob; shopt -u sourcepath", "echo {a,b} no*such $SHLVL ; shopt sourcepath"),
        ("echo() { builtin echo own $1; }", "echo a"),
        ("hidden=in-no-$((1+1))-command-line", "ps -ww -o args -p $$,$PPID | grep -c in-no-[2]"),
        ("IFS=,; fields=a,b", "printf %s- $fields"),
    ],
)
def test_the_job_has_what_path_sh_left_in_the_launchers_shell(work, path_sh, job):
    Path("path.sh").write_text(path_sh + "\n")
    Path("run.pl").write_text(
        '#!/usr/bin/env perl\nmy $log = shift; open(my $bash, "|bash");\n'
        'print $bash ". ./path.sh\\n( @ARGV ) > $log 2>&1\\n"; close $bash; exit($? ? 1 : 0);'
    )
    os.chmod("run.pl", 0o755)

    def outcome(prefix):
        status = sh(f"rm -f went-on; {prefix} ./run.pl log {shlex.join(job.split())}").status
        shown = Path("log").read_text().partition("\nkaldicheck: ")[0]
        return status, Path("went-on").exists(), set(re.sub(r".*line \d+: ", "", shown).split())

    assert outcome("kaldicheck cmd") == outcome("")
    assert Path(".kaldicheck/log.json").exists()

"""`run` calls nothing OK that it has not checked, and its own checks take nothing from the job."""

import shlex
from pathlib import Path

import pytest
from support import WAIT, python, sh

RUN = "kaldicheck run --json report.json"
TRACER = "$(awk '/TracerPid/ { print $2 }' /proc/$$/status)"
MOVES = [
    "mv --target-directory=done/far/away tmp/a.tmp; mv done/far/away/a.{tmp,ark}",
    "ln -s tmp link; mv link/a.tmp done/far/away/a.ark",
    "ln tmp/a.tmp done/far/away/a.ark; rm tmp/a.tmp",
    "mv tmp/a.tmp a.ark; touch -d tomorrow a.ark",
    python("import os; os.rename('tmp/a.tmp', 'done/a.ark')"),
    "mv tmp/a.tmp tmp/a.ark",
    "mv tmp/a.tmp done/a.ark",
    "mv -t done tmp/a.tmp; mv done/a.tmp done/a.ark",
    "mv tmp/a.tmp tmp/a.ark; mv tmp done/deeper",
    python("import os; os.rename('tmp/a.tmp', 'a.ark')"),
]

pytestmark = pytest.mark.usefixtures("work", "kaldi")


@pytest.mark.parametrize("move", MOVES)
@pytest.mark.parametrize(("value", "expected"), [("nan", ["non-finite"]), ("2", [])])
def test_a_renamed_archive_is_followed(move, value, expected):
    Path("job.sh").write_text(
        f"mkdir -p tmp done/far/away; echo 'u1 [ 1 {value} ]' | copy-feats ark:- ark:tmp/a.tmp; {move}"
    )
    result = sh(f"{RUN} --strict bash job.sh")
    assert (result.codes, result.status) == (expected, 65 if expected else 0)
    assert all(finding["path"].endswith("a.ark") for finding in result.report["findings"])


def test_a_removed_archive_is_no_gap():
    result = sh(f"""{RUN} --strict -c "echo 'u1 [ 1 2 ]' | copy-feats ark:- ark:a.ark 2> log; rm a.ark" """)
    assert (result.status, result.err, result.report["complete"]) == (0, "", True)


@pytest.mark.parametrize(("options", "status", "code"), [("", 0, "unchecked"), ("--strict", 65, "non-finite")])
def test_a_table_that_takes_longer_than_the_wait_at_the_end(options, status, code):
    words = ["kaldicheck", *f"run --json report.json {options} copy-feats ark:in.ark ark:out.ark".split()]
    program = f"""import sys, kaldicheck.engine.read_back as read_back, kaldicheck.cli as cli
read_back._SECONDS_AT_THE_END = 0; sys.argv = {words!r}; cli.main()"""
    result = sh(f"(seq -f 'u%.0f [ 1 2 ]' 100000; echo 'z [ 1 nan ]') > in.ark; {python(program)}")
    assert (result.status, result.codes) == (status, [code])
    assert result.err.endswith("not checked in full: out.ark\n") == (code == "unchecked")


@pytest.mark.parametrize("reader", ["copy-feats ark:- ark,t:a.ark", "cat > a.ark; compute-cmvn-stats ark:a.ark stats"])
def test_rm_waits_until_the_archive_is_closed(reader):
    """On NFS a file that is still open keeps its directory from being removed."""
    is_open = "ls -l /proc/$PPID/fd | grep -q a.ark"
    Path("job.sh").write_text(f"""seq -f 'u%.0f [ 1 2 ]' 500000 | {reader}
        until {is_open}; do sleep 0.01; done; rm -v a.ark; ls -l /proc/$PPID/fd""")
    result = sh(f"{RUN} --strict bash job.sh", timeout=120)
    assert (result.status, "removed" in result.out, "deleted" in result.out) == (0, True, False)


@pytest.mark.parametrize(("options", "status"), [("", 0), ("--strict", 65), ("--strict --keep-status", 0)])
@pytest.mark.parametrize(
    ("before", "job", "unchecked"),
    [
        ("ulimit -v 300000", "true", "the whole command"),
        (":", f"kill -9 {TRACER}; sleep 0.5", "the rest of the command"),
        (":", "strace -o /dev/null true; true", "strace"),
    ],
)
def test_the_closing_line_says_what_ran_out_of_sight(options, status, before, job, unchecked):
    result = sh(f"{before}; {RUN} {options} -c {shlex.quote(job)}")
    closing = result.err.splitlines()[-1]
    assert (result.status, result.report["verdict"], result.report["complete"]) == (status, "ok", False)
    assert ("OK as far as checked" in closing, closing.endswith(f"not checked in full: {unchecked}")) == (True, True)


def test_strict_stays_to_fail_a_command_that_would_take_its_place():
    result = sh(f"ulimit -n 24; {RUN} --strict echo ran")
    assert (result.status, result.out) == (65, "ran\n")


def test_strict_fails_a_job_under_cmd_that_was_not_checked():
    result = sh("ulimit -v 300000; kaldicheck cmd --strict run.pl a.log true")
    assert (result.status, "not checked in full" in Path("a.log").read_text()) == (1, True)


def test_the_diagnosis_leaves_the_cpu_time_to_wait_for_the_command():
    job = "for n in 1 2 3; do copy-feats ark:in.ark ark,t:$n.ark; done 2> log; sleep 6; exit 3"
    result = sh(f"seq -f 'u%.0f [ 1 2 ]' 200000 > in.ark; ulimit -t 2; {RUN} -c '{job}'", timeout=120)
    assert (result.status, "ulimit -t" in result.err, result.report["complete"]) == (3, True, False)


def test_a_relay_that_was_killed_is_named_and_not_the_reader():
    Path("job.sh").write_text(f"{WAIT}touch ready; until_exists killed; echo 'u [ 1 ]' | copy-feats ark:- ark,t:-")
    result = sh(f"{WAIT}{RUN} bash job.sh & until_exists ready; pkill -9 -P $! kc-relay; touch killed; wait $!")
    assert (result.status, result.codes, "relay" in result.first["message"]) == (141, ["output-cut"], True)

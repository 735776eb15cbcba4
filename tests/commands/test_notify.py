"""`run --notify`, and `run()` from Python with a directory and an environment."""

import os
from pathlib import Path

import pytest
from support import WAIT, python, sh

from kaldicheck.engine.notifier import RateLimit, run_notify_command
from kaldicheck.host.supervisors import NOTIFIER_NAME

RUN = "kaldicheck run --json report.json"
COUNTING = "--notify 'cat >> told; echo >> times'"

pytestmark = pytest.mark.usefixtures("work")


def times():
    return len(Path("times").read_text()) if Path("times").exists() else 0


def test_it_tells_of_a_cause_while_the_job_runs_and_again_at_the_end(kaldi):
    Path("job.sh").write_text(WAIT + "copy-feats 'ark:$(touch run) absent.ark' ark:out; until_exists times")
    result = sh(f"{RUN} {COUNTING} bash job.sh")
    early, late = Path("told").read_text().split("kaldicheck: FAILED")[1:]
    assert (result.status, times(), Path("run").exists()) == (65, 2, False)
    assert early.startswith(", and the command still runs") and late.startswith(", although the command exited 0")
    assert all("absent.ark" in text and os.getcwd() in text for text in (early, late))


def retrying(rest):
    """A job that fails, is told of, and succeeds at its second try. `told N` waits for so many notifications."""
    Path("job.sh").write_text(
        f"""{WAIT}told() {{ until_exists told.$1; }}
        copy() {{ run.pl log/copy.log copy-feats scp:late.scp ark:out; }}
        copy; told 1; cp data/feats.scp late.scp; copy; {rest}"""
    )
    result = sh(f"{RUN} --notify 'cat >> told; echo >> times; touch told.$(wc -l < times)' bash job.sh")
    return result.status, Path("told").read_text().split("kaldicheck: ")[1:]


@pytest.mark.parametrize(("rest", "heading"), [("told 2", "OK, and the command still runs"), ("true", "OK, and")])
def test_an_error_that_was_told_and_got_over_gets_an_all_clear(corpus, rest, heading):
    status, (alarm, all_clear) = retrying(rest)
    assert (status, alarm.split(",")[0]) == (0, "FAILED")
    assert all_clear.startswith(heading) and "late.scp" in all_clear and "Next:" not in all_clear


def test_an_error_that_comes_back_after_its_all_clear_is_told_again(corpus):
    status, told = retrying("told 2; rm late.scp; copy; told 3")
    assert (status, [text.split(",")[0] for text in told]) == (65, ["FAILED", "OK", "FAILED", "FAILED"])


@pytest.mark.parametrize(("option", "expected"), [("", (0, 0)), ("--strict", (65, 1))])
def test_warnings_are_told_only_if_they_fail_the_run(corpus, option, expected):
    result = sh(f"rm wav/spk2_03.wav; {RUN} {COUNTING} {option} compute-mfcc-feats scp,p:data/wav.scp ark:out")
    assert (result.status, times()) == expected


def test_it_tells_of_a_stall(kaldi):
    sh(f"mkfifo pipe; ({WAIT} until_exists times; : > pipe) & {RUN} --stall 1 {COUNTING} copy-feats ark:pipe ark:out")
    assert "[stalled]" in Path("told").read_text()


@pytest.mark.parametrize(("command", "expected"), [("true", 0), ("false", 1), ("-c 'kill -INT 0; sleep 5'", 0)])
def test_only_a_failure_that_the_user_did_not_see_is_told(command, expected):
    sh(f"trap : INT; {RUN} {COUNTING} {command}")
    assert times() == expected


def test_a_command_that_hangs_holds_neither_the_job_nor_its_output():
    Path("notify.sh").write_text(WAIT + "until_exists go; touch told")
    result = sh(f"{RUN} --notify 'bash notify.sh' -c 'echo out; exit 3' | cat; echo ${{PIPESTATUS[0]}}")
    assert (result.out, Path("told").exists()) == ("out\n3\n", False)
    assert sh(f"{WAIT} touch go; until_exists told").status == 0


def test_a_command_that_fails_is_a_note():
    result = sh(f"{RUN} --notify no-such-mailer -c 'exit 3'")
    assert (result.status, result.codes[1:]) == (3, ["notify-failed"])
    assert "no-such-mailer" in result.err
    assert "[notify-failed]" in sh("kaldicheck report").out


def test_it_tells_under_a_limit_on_file_size():
    sh("(ulimit -f 0; kaldicheck run --notify 'grep -q FAILED && touch told' false) 2>&1 | cat")
    assert Path("told").exists()


def test_a_fork_of_the_caller_does_not_keep_the_notifier():
    program = """import kaldicheck, os, psutil
hold, release = os.pipe()
def fork():
    if not os.fork():
        os.close(release), os.read(hold, 1), os._exit(0)
kaldicheck.run("true", notify="true", on_start=fork)
print([child.name() for child in psutil.Process().children() if child.status() != "zombie"])"""
    result = sh(python(program))
    assert result.status == 0 and NOTIFIER_NAME not in result.out


def test_the_time_limit_ends_all_that_the_command_started():
    why = run_notify_command("mkfifo held; sleep 100 3<> held & wait", os.environ, b"", 1.0)
    assert why.startswith("was ended")
    assert sh("timeout 20 cat held & sleep 0.2; : > held; wait $!").status == 0  # no other writer is left


def test_three_at_once_and_then_one_in_ten_minutes():
    limit = RateLimit()
    assert [second for second in range(1900) if limit.allows(second)] == [0, 1, 2, 600, 1200, 1800]


@pytest.mark.parametrize("supervisor", ["trace", "wrappers"])
def test_cwd_and_env(corpus, supervisor):
    Path("mfcc/job.sh").write_text('#!/bin/bash\necho "$PWD $WORD ${HOME-none}"; copy-feats ark:raw.ark ark:out\n')
    program = f"""import kaldicheck, os, pathlib
env = {{"PATH": os.environ["PATH"], "WORD": "given"}}
report = kaldicheck.run(["./job.sh"], cwd=pathlib.Path("mfcc"), env=env, supervisor={supervisor!r})
print(report.findings[0].code, report.findings[0].path, os.getcwd())"""
    result = sh(f"chmod +x mfcc/job.sh; truncate -s 100000 mfcc/raw.ark; {python(program)}")
    assert result.out == f"{corpus}/mfcc given none\ntable-truncated raw.ark {corpus}\n"


@pytest.mark.parametrize(("option", "named"), [({"cwd": "absent"}, "absent"), ({"env": {"N": 1}}, "'N'")])
def test_a_bad_cwd_or_env_is_refused(option, named):
    import kaldicheck

    with pytest.raises(kaldicheck.CannotCheck, match=named):
        kaldicheck.run(["true"], **option)

"""The command behaves as it would without the prefix."""

import os
import shlex
import shutil
from pathlib import Path

import pytest
from support import WAIT, python, sh

import kaldicheck

pytestmark = pytest.mark.usefixtures("work")


def test_streams_pass_unchanged(run):
    data = os.urandom(300_000)
    result = sh(f"{run} -c 'gzip | tee /dev/stderr | gzip -d' 2> >(gzip -d > err) > out; wait $!", stdin=data)
    assert (result.status, Path("out").read_bytes(), Path("err").read_bytes()) == (0, data, data)


def test_the_process_state_is_passed_on():
    state = "env | sort; grep -E 'Sig(Ign|Blk)' /proc/self/status; ls /proc/self/fd; umask; ulimit -a; ps -o pgid= $$"
    result = sh(f"""unset LC_ALL LC_CTYPE; export LANG=C; trap '' HUP; exec 7< /dev/null; state={shlex.quote(state)}
        sh -c "$state" > want; kaldicheck run sh -c "$state" > got; diff want got""")
    assert (result.status, result.out) == (0, "")


@pytest.mark.parametrize(
    ("command", "status"),
    [("true", 0), ("sh -c 'exit 7'", 7), ("sh -c 'kill -9 $$'", 137), ("no-such", 127), ("/dev/null", 126), ("", 125)],
)
def test_the_status_is_the_commands(run, command, status):
    assert sh(f"{run} {command}; exit $?").status == status


def test_a_script_without_a_first_line_is_run_by_the_calling_bash():
    assert sh("echo 'a=(1 2); echo ${a[1]}' > s; chmod +x s; kaldicheck run ./s; exit").out == "2\n"


def test_options_end_at_the_first_word():
    assert sh("kaldicheck run echo --json -v --help").out == "--json -v --help\n"


@pytest.mark.parametrize("target", ["$!", "-$!"], ids=["process", "group"])
def test_sigterm_reaches_the_command_once(target):
    script = "trap 'echo term >> got' TERM; touch ready; for i in {1..50}; do sleep 0.02 & wait; done; exit 4"
    result = sh(
        f"{WAIT}set -m; kaldicheck run -c {shlex.quote(script)} & until_exists ready; kill -- {target}; wait $!"
    )
    assert (result.status, Path("got").read_text()) == (4, "term\n")


def test_nohup_holds(run):
    result = sh(f"{WAIT}nohup {run} -c 'touch ready; sleep 0.5; echo on' & until_exists ready; kill -HUP $!; wait $!")
    assert (result.status, result.out) == (0, "on\n")


def test_the_job_outlives_kill_9(run):
    job = "touch ready; until [ -e killed ]; do sleep 0.02; done; echo a | gzip | gzip -d > x; mv x done"
    sh(f"{WAIT}{run} -c '{job}' & until_exists ready; kill -9 $!; touch killed; until_exists done")
    assert Path("done").read_text() == "a\n"


def test_background_jobs_are_let_go_with_a_note():
    job = "(until [ -e left ]; do sleep 0.02; done; grep TracerPid /proc/self/status > x; mv x done) > /dev/null 2>&1 &"
    result = sh(f"{WAIT}kaldicheck run --json report.json -c '{job}'; touch left; until_exists done")
    assert (result.codes, Path("done").read_text().split()) == (["left-running"], ["TracerPid:", "0"])


def test_threads_vfork_and_exec_from_a_thread(run):
    program = """import os, subprocess, threading, time
def work(): subprocess.run(["true"]); os.waitpid(os.posix_spawnp("true", ["true"], os.environ), 0)
threads = [threading.Thread(target=work) for _ in range(8)]
[thread.start() for thread in threads]; [thread.join() for thread in threads]
threading.Thread(target=os.execvp, args=("sh", ["sh", "-c", "echo new; exit 3"])).start(); time.sleep(60)"""
    result = sh(f"{run} {python(program)}")
    assert (result.status, result.out, result.codes) == (3, "new\n", ["stage-failed"])


@pytest.mark.skipif(not shutil.which("strace") and not os.environ.get("CI"), reason="needs strace")
class TestOtherTracers:
    def test_one_inside_works_and_is_noted(self):
        result = sh("kaldicheck run --json report.json -c 'strace -o trace true; echo $?'")
        assert (result.out, result.codes) == ("0\n", ["supervision-limited"])

    @pytest.mark.parametrize(("supervisor", "used"), [("auto", "wrappers"), ("trace", "none")])
    def test_one_outside_is_named_in_one_line(self, supervisor, used):
        result = sh(f"strace -f -o trace kaldicheck run --json report.json --supervisor {supervisor} echo ran")
        assert (result.status, result.out, result.report["facts"]["supervisor"]) == (0, "ran\n", used)
        note, *closing = result.err.splitlines()
        assert ("strace already traces" in note, len(closing)) == (True, used == "none")


def test_a_bug_in_the_diagnosis_leaves_the_status_alone():
    program = """import sys, kaldicheck.diagnose.diagnoser as diagnoser, kaldicheck.cli as cli
diagnoser.assign_blame = None
sys.argv = ["kaldicheck", "run", "--json", "report.json", "sh", "-c", "exit 9"]; cli.main()"""
    result = sh(f"unset KALDICHECK_DEBUG; {python(program)}")
    assert (result.status, result.codes, "Traceback" in result.err) == (9, ["stage-failed", "internal-error"], False)


def test_the_function_returns_a_report():
    report = kaldicheck.run(["sh", "-c", "exit 5"])
    assert (report.verdict, report.facts["exit_code"]) == ("failed", 5)

"""Signals reach the command as often as they would alone, and its stops reach the caller."""

import os
import signal
import subprocess
import time
from pathlib import Path

import pytest
from support import WAIT, python, sh

pytestmark = pytest.mark.usefixtures("work")


def counter(number):
    return python(f"""import os, signal, time
seen = []
signal.signal({int(number)}, lambda *_: (seen.append(1), open(f"got{{len(seen)}}", "w")))
print(os.getpid(), file=open("pid", "w"), flush=True); open("ready", "w")
while not os.path.exists("end"): time.sleep(0.02)
print(len(seen))""")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGPWR, signal.SIGSEGV, signal.SIGWINCH, signal.SIGRTMIN])
@pytest.mark.parametrize("targets", ["$! $!", "-$! -$!", "-$! $!"])
def test_each_signal_arrives_once(run, number, targets):
    first, second = targets.split()
    result = sh(f"""{WAIT}set -m; {run} {counter(number)} & until_exists ready
        kill -{int(number)} -- {first}; until_exists got1; sleep 0.2; kill -{int(number)} -- {second}; until_exists got2
        sleep 0.3; touch end; wait $!""")
    assert (result.status, result.out) == (0, "2\n")


def test_a_signal_to_both_kaldicheck_and_the_command_arrives_once():
    result = sh(f"""{WAIT}kaldicheck run {counter(signal.SIGTERM)} & until_exists ready; sleep 0.5
        kill $(cat pid) $!; until_exists got1; sleep 0.3; touch end; wait $!""")
    assert result.out == "1\n"


def test_a_signal_to_the_parent_reaches_the_caller(run):
    assert sh(f"trap 'echo got' USR1; {run} sh -c 'kill -USR1 $PPID; sleep 0.3'; :").out == "got\n"


@pytest.mark.parametrize("continued", ["command", "kaldicheck"])
def test_a_command_that_stops_itself(run, continued):
    job = subprocess.Popen([*run.split(), "sh", "-c", "echo $$ > pid; kill -STOP $$; exit 7"], start_new_session=True)
    assert os.WSTOPSIG(os.waitpid(job.pid, os.WUNTRACED)[1]) == signal.SIGSTOP
    time.sleep(0.2)
    os.kill(int(Path("pid").read_text()) if continued == "command" else job.pid, signal.SIGCONT)
    assert job.wait(20) == 7

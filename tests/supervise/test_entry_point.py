"""A writer whose first record is wanted runs free up to its entry point."""

import os
from pathlib import Path

import pytest
from support import WAIT, python, sh

pytestmark = pytest.mark.usefixtures("corpus")

RUN = "kaldicheck run --json report.json bash job.sh 2> log"
WRITER = "copy-feats scp:data/feats.scp ark:-"
# The loader waits at a library that is a named pipe, and goes on without it once that is closed.
HELD_IN_THE_LOADER = f"""{WAIT}mkfifo library
    echo '(echo $BASHPID > pid; LD_PRELOAD=./library exec {WRITER}) | copy-feats ark:- ark:out
        echo ${{PIPESTATUS[@]}} > status' > job.sh
    {RUN} & exec 3> library
    tracer=$(pgrep -P $! kc-tracer)
    ls -l /proc/$tracer/fd | grep -c perf_event
"""


def host_has_breakpoints():
    is_allowed = os.geteuid() == 0 or int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) <= 2
    is_unfiltered = "Seccomp:\t0" in Path("/proc/self/status").read_text()
    return is_allowed and is_unfiltered and Path("/sys/bus/event_source/devices/breakpoint").exists()


def shapes(result):
    return [(pipe["writer"], pipe["dim"]) for pipe in result.report["pipes"]]


@pytest.mark.parametrize("blocked", [[], ["SIGURG"]])
def test_the_loader_is_stepped_only_where_the_breakpoint_cannot_serve(blocked):
    counting_sleeps = f"""import os, signal
mask = [getattr(signal, name) for name in {blocked}]
pid = os.posix_spawnp("copy-feats", {WRITER.split()}, os.environ, setsigmask=mask)
print(os.wait4(pid, 0)[2].ru_nvcsw, file=open("sleeps", "w"), flush=True)"""
    Path("job.sh").write_text(f"{WRITER} > /dev/null; {python(counting_sleeps)} | dd bs=1M of=out")
    result = sh(RUN)
    assert (result.status, shapes(result)) == (0, [("copy-feats", 13)])
    assert (int(Path("sleeps").read_text()) < 400) == (host_has_breakpoints() and not blocked)


def test_the_job_outlives_a_tracer_that_is_killed_while_the_breakpoint_is_set():
    result = sh(f"{HELD_IN_THE_LOADER} kill -9 $tracer; sleep 0.1; exec 3>&-; wait $!; {WRITER} | cmp - out")
    assert (result.status, Path("status").read_text()) == (0, "0 0\n")
    assert int(result.out) == (2 if host_has_breakpoints() else 0)


def test_the_same_signal_from_another_process_is_not_taken_for_the_breakpoint():
    again = "sleep 0.2; ls -l /proc/$tracer/fd | grep -c perf_event"
    result = sh(f"{HELD_IN_THE_LOADER} kill -URG $(cat pid); {again}; exec 3>&-; wait $!")
    assert (result.status, shapes(result)) == (0, [("copy-feats", 13)])
    assert result.out.split() == ["2" if host_has_breakpoints() else "0"] * 2

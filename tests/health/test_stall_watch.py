import contextlib
import os
import signal
import subprocess
import time
from pathlib import Path

import psutil
import pytest

from kaldicheck.health.stall_watch import StallWatch

LIMIT = 0.3
BUSY = "while :; do :; done"
SINK = "copy-feats ark:- ark:out.ark"


class Job:
    def __init__(self, script, **options):
        self.shell = subprocess.Popen(["bash", "-c", script + "\nwait"], start_new_session=True, **options)
        self.watch = StallWatch(LIMIT)

    def poll(self):
        time.sleep(LIMIT / 4)
        return self.watch.poll(
            [self.shell.pid, *(child.pid for child in psutil.Process(self.shell.pid).children(True))]
        )

    def stalls(self):
        """The first findings, however slow the machine is."""
        return next(filter(None, (self.poll() for _ in range(200))))

    def stays_quiet(self):
        return not any(self.poll() for _ in range(12))


@pytest.fixture
def start(corpus):
    os.mkfifo("never")
    jobs = []

    def start(script, **options):
        jobs.append(Job(script, **options))
        return jobs[-1]

    yield start
    for job in jobs:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(job.shell.pid, signal.SIGKILL)
        job.shell.wait()


@pytest.mark.parametrize(
    ("script", "program", "words"),
    [
        (f"compute-mfcc-feats scp:stuck.scp ark:- | {SINK}", "cat", "opening a FIFO"),
        ("copy-feats ark:never ark:out.ark", "copy-feats", "(never)"),
        (f"(sleep 60; cat mfcc/raw.ark) | {SINK}", "sleep", "sleeping"),
        ("copy-feats scp:data/feats.scp ark:- | add-deltas ark:- 'ark:| sleep 60'", "sleep", "sleeping"),
        (f"exec 8> lock; flock 8; flock lock cat mfcc/raw.ark 8>&- | {SINK}", "flock", "file lock"),
        (f"sh -c 'kill -STOP $$' | {SINK}", "sh", "stopped by a signal"),
        ("sleep 60 > never & copy-feats ark:never ark:out.ark", "sleep", "sleeping"),
        (f"({BUSY}) & sleep 60 | {SINK}", "sleep", "sleeping"),
        (f"{{ ({BUSY}) & sleep 60 | {SINK}; }} 2>&1 | tee log", "sleep", "sleeping"),
        ("copy-feats ark:- ark:- <> never | copy-feats ark:- ark:- > never", "copy-feats", "wait for each other"),
    ],
)
def test_the_stage_that_others_wait_for_is_named_once(start, script, program, words):
    Path("stuck.scp").write_text(Path("data/wav.scp").read_text().replace("wav/spk1_03.wav", "cat never |"))
    job = start(script)
    (finding,) = job.stalls()
    assert (finding.code, finding.severity, finding.stage.program) == ("stalled", "warning", program)
    assert words in finding.message
    assert not job.poll() + job.poll()


def test_a_stage_that_reads_the_terminal(start):
    master, terminal = os.openpty()
    with open(master), open(terminal):
        (finding,) = start(f"{SINK} 2> job.log", stdin=terminal).stalls()
    assert ("terminal" in finding.message, finding.stage.log) == (True, os.path.abspath("job.log"))


@pytest.mark.parametrize(
    "script",
    [
        f"({BUSY}) | {SINK}",
        f"copy-feats scp:data/feats.scp ark:- | ({BUSY})",
        f"until [ -e ready ]; do sleep 0.05; done | {SINK}",
        f"({BUSY}; cat mfcc/raw.ark > never) & copy-feats ark:never ark:out.ark",
        "sleep 60",
        "{ copy-feats scp:data/feats.scp ark:out.ark; sleep 60; } 2>&1 | tee log",
        f"echo 'sleep 60' > queue.pl; perl queue.pl | {SINK}",
    ],
)
def test_not_stalls(start, script):
    assert start(script).stays_quiet()


def test_a_job_paused_as_a_whole_is_not_stalled(start):
    job = start(f"({BUSY}) | {SINK}")
    job.poll()
    os.killpg(job.shell.pid, signal.SIGSTOP)
    assert job.stays_quiet()


def test_reset_starts_the_count_again(start):
    job = start(f"sleep 60 | {SINK}")
    for _ in range(12):
        job.watch.reset()
        assert not job.poll()
    assert job.stalls()


def test_a_feeder_outside_the_job_counts(start):
    assert start(SINK, stdin=start(f"({BUSY}) | cat", stdout=subprocess.PIPE).shell.stdout).stays_quiet()
    assert start(SINK, stdin=start("sleep 60", stdout=subprocess.PIPE).shell.stdout).stalls()

"""What the side that submits knows of jobs, and says of them, without a scheduler."""

import os
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support import sh

import kaldicheck
from kaldicheck.engine.submitted_jobs import SubmittedJobs
from kaldicheck.kaldi.launchers import parse_call
from kaldicheck.logs.job_states import JobStates
from kaldicheck.logs.queue import queue_logs

HEADER = "# Running on node7\n# Started at Sat Dec 26 11:07:50 UTC 2026\n# sleep 9\n"
FOOTER = "# Finished at Sat Dec 26 11:08:00 UTC 2026 with status {}\n"


def followed(line):
    call = parse_call(line.split())
    Path("exp/log").mkdir(parents=True, exist_ok=True)
    Path("exp/q").mkdir(exist_ok=True)
    return SubmittedJobs(call, JobStates(call, None, os.getcwd(), time.time()), 5.0, {"PATH": "/no/scheduler"})


def test_progress_counts_only_the_logs_of_this_call(work):
    jobs = followed("queue.pl JOB=1:5 exp/log/a.JOB.log sleep 9")
    for number, ending in enumerate([FOOTER.format(0), FOOTER.format(1), "", FOOTER.format(1)], 1):
        Path(f"exp/log/a.{number}.log").write_text(HEADER + ending)
    os.utime("exp/log/a.4.log", (1, 1))
    assert (jobs.poll(), jobs.poll()) == (True, False)
    assert jobs.progress == (5, 2, 1, ["exp/log/a.3.log"])
    ended = jobs.states.ended()
    assert [(job.number, job.host, job.exit_code) for job in ended] == [
        (1, "node7", 0),
        (2, "node7", 1),
        (3, "node7", None),
    ]
    assert ended[0].ended - ended[0].started == 10


def test_one_look_at_a_large_array_reads_only_a_part(work):
    jobs = followed("queue.pl JOB=1:3000 exp/log/a.JOB.log sleep 9")
    for number in range(1, 3001):
        Path(f"exp/log/a.{number}.log").write_text(HEADER + FOOTER.format(0))
    jobs.poll()
    assert 0 < jobs.progress.done < 1000


@pytest.mark.parametrize(("exit_code", "verdict"), [(1, "failed"), (None, "warning")])
def test_a_job_is_lost_only_if_its_launcher_gave_up(work, monkeypatch, exit_code, verdict):
    monkeypatch.setenv("PATH", "/no/scheduler")
    jobs = followed("queue.pl exp/log/a.log sleep 9")
    Path("exp/q/a.log").write_text('Your job 7 ("a.sh") has been submitted\n')
    Path("exp/log/a.log").write_text(HEADER)
    jobs.poll()
    assert jobs.conclude(exit_code).verdict == kaldicheck.explain("exp/log/a.log").verdict == verdict
    Path("exp/q/a.log").write_text('Your job 8 ("a.sh") has been submitted\n')
    assert kaldicheck.explain("exp").verdict == "warning"


@pytest.mark.parametrize(
    ("log", "queue_log"), [("exp/log/a.JOB.log", "exp/q/a.log"), ("log/a.JOB.log", "log/q/a.log"), ("aJOB", "q/a")]
)
def test_the_schedulers_log_is_found_from_the_call_and_from_a_jobs_log(log, queue_log):
    assert parse_call(["queue.pl", "JOB=1:3", log, "true"]).queue_log == queue_log
    assert queue_log in queue_logs(log.replace("JOB", "3"))


def test_jobs_that_the_scheduler_refused_are_not_lost(work):
    jobs = followed("queue.pl exp/log/a.log sleep 9")
    Path("exp/q/a.log").write_text("Unable to run job: no suitable queues\n")
    assert jobs.conclude(1).findings == []


@pytest.mark.parametrize(
    "line",
    [
        "queue.pl: Error, unfinished job no longer exists, log is in a.log, last line is '', syncfile is q/sync/done.1",
        "Log is in a.log. Last line '' does not end in 'status 0'.",
    ],
)
def test_a_launchers_words_on_a_lost_job_lead_to_its_log(work, line):
    Path("a.log").write_text(HEADER)
    Path("output").write_text(line + "\n")
    report = kaldicheck.explain("output")
    assert (report.verdict, report.facts["logs"]) == ("failed", 2)


def test_jobs_without_supervision_are_told_once_and_their_logs_are_read(work, kaldi):
    Path("run.pl").write_text('#!/bin/bash\nexec run.pl "${@/*job.sh//no/job.sh}"\n')
    Path("run.pl").chmod(0o755)
    result = sh("kaldicheck cmd ./run.pl JOB=1:3 log/JOB.log true")
    assert (result.status, result.err.count("kaldicheck:"), "3 of 3 jobs ran unsupervised" in result.err) == (
        0,
        1,
        True,
    )
    result = sh("kaldicheck cmd ./run.pl log/a.log copy-feats scp:no.scp ark:- '|' cat")
    assert (result.status, "[file-missing]" in result.err) == (0, True)
    assert sh("kaldicheck cmd --strict ./run.pl log/a.log true").status == 65
    assert sh("kaldicheck cmd --strict run.pl log/a.log true").status == 0


def test_what_a_node_left_unchecked_is_told_on_the_submitting_side(work):
    result = sh("kaldicheck cmd run.pl JOB=1:2 log/JOB.log strace -o /dev/null true")
    assert (result.status, result.err.count("strace and what it starts run unsupervised")) == (0, 1)


def test_a_failed_job_is_told_while_another_runs(work, kaldi):
    job = "test JOB = 1 '||' copy-feats scp:no.scp ark:- '&&' timeout 50 sh -c 'until test -s err; do sleep 0.2; done'"
    sh(f"kaldicheck cmd run.pl JOB=1:2 log/JOB.log {job} 2> err")
    assert Path("err").read_text().startswith("kaldicheck: error [file-missing], in log/2.log")
    assert "1 of 2 jobs failed" in Path("err").read_text()


@pytest.mark.parametrize(("joint", "at_one_time"), [("|", 2), (";", 1)])
def test_a_record_has_the_jobs_cpu_time_and_the_memory_needed_at_one_time(work, joint, at_one_time):
    Path("job.py").write_text("import time\ndata = b'x' * (100 << 20)\nwhile time.process_time() < 0.5: pass\n")
    program = [sys.executable, "job.py"]
    subprocess.run(["kaldicheck", "cmd", "run.pl", "a.log", *program, joint, *program], check=True)
    token = Path("a.log").read_text().partition(" call=")[2][:12]
    states = JobStates(parse_call(["run.pl", "a.log", "job.py"]), token, "", time.time())
    states.refresh(states.jobs)
    (job,) = states.ended()
    assert job.cpu_seconds >= 0.95
    assert job.peak_memory // (100 << 20) == at_one_time


def test_a_switch_that_is_turned_off_stays_off_on_the_node(work):
    assert sh("kaldicheck cmd --no-strict run.pl a.log strace -o /dev/null true").status == 0
